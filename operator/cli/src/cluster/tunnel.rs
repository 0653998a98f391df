//! A port-forward to a Service, for as long as the command runs.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use itertools::Itertools;
use k8s_openapi::{
    api::core::v1::{Pod, Service},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{Api, ResourceExt, api::ListParams};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use url::Url;

use super::Cluster;

/// A loopback address that leads to `url`, if that names a Service as a pod of `home`'s namespace would.
pub(super) async fn open(home: &Cluster, url: &str) -> anyhow::Result<Option<SocketAddr>> {
    // The reader says what is wrong with an address.
    let Ok(url) = Url::parse(url) else {
        return Ok(None);
    };
    let (name, namespace, certain) =
        match url.domain().unwrap_or_default().split('.').collect_vec()[..] {
            ["" | "localhost"] => return Ok(None),
            [name] => (name, &*home.namespace, false),
            [name, namespace] => (name, namespace, false),
            [name, namespace, "svc", ..] => (name, namespace, true),
            _ => return Ok(None),
        };
    let cluster = home.in_namespace(namespace);
    let resolves = async || {
        lookup_host((url.domain().unwrap_or_default(), 0))
            .await
            .is_ok()
    };
    let service = match cluster.api::<Service>().get(name).await {
        // A name such as example.com looks like that of a Service.
        Err(kube::Error::Api(_)) if !certain && resolves().await => return Ok(None),
        service => service.map_err(|error| cluster.error(error))?,
    };
    let (pod, port) = backend(&cluster, service, url.port_or_known_default()).await?;
    let pods = cluster.api::<Pod>();
    // A first connection shows a missing right here, where it can be named.
    let trial = pods.portforward(&pod, &[port]).await;
    trial
        .map_err(|error| cluster.error(error))
        .context("a port-forward needs get and create on pods/portforward")?
        .abort();

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            // A failure closes the connection, which the reader reports.
            tokio::spawn(relay(connection, pods.clone(), pod.clone(), port));
        }
    });
    Ok(Some(address))
}

async fn relay(mut local: TcpStream, pods: Api<Pod>, pod: String, port: u16) -> anyhow::Result<()> {
    local.set_nodelay(true)?;
    let mut forwarder = pods.portforward(&pod, &[port]).await?;
    let mut remote = forwarder.take_stream(port).context("no stream")?;
    tokio::io::copy_bidirectional(&mut local, &mut remote).await?;
    Ok(())
}

/// A Ready pod of the Service, and its port behind the Service's `port`.
async fn backend(
    cluster: &Cluster,
    service: Service,
    port: Option<u16>,
) -> anyhow::Result<(String, u16)> {
    let name = service.name_any();
    let spec = service.spec.unwrap_or_default();
    let mut ports = spec.ports.into_iter().flatten();
    let port = ports.find(|known| Some(known.port) == port.map(i32::from));
    let port = port.with_context(|| format!("Service {name} has no such port"))?;
    let selector = spec
        .selector
        .with_context(|| format!("Service {name} selects no pods"))?;
    let selector = selector
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .join(",");
    let pods = cluster
        .api::<Pod>()
        .list(&ListParams::default().labels(&selector))
        .await;
    let pods = pods.map_err(|error| cluster.error(error))?.items;
    let pod = pods
        .into_iter()
        .find(|pod| super::ready_since(pod).is_some());
    let pod = pod.with_context(|| format!("Service {name} has no Ready pod"))?;
    let number = match port.target_port.unwrap_or(IntOrString::Int(port.port)) {
        IntOrString::Int(number) => number,
        IntOrString::String(wanted) => {
            let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
            let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
            let named = ports.find(|port| port.name.as_ref() == Some(&wanted));
            named
                .with_context(|| format!("the pods of Service {name} have no port {wanted}"))?
                .container_port
        }
    };
    Ok((pod.name_any(), number.try_into()?))
}
