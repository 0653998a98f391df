//! How a pod is wired to its agent, and what it allows httpd.

use k8s_openapi::api::core::v1::{Container, ContainerPort, PodSpec};

use crate::units::quantity;

/// The names that the operator, `tailhold profile` and the agent in a pod agree on.
pub mod agent {
    /// The ConfigMap's entry for `MaxRequestWorkers`.
    pub const WORKERS: &str = "maxRequestWorkers";
    /// Its entry for `ListenBacklog`, which a pod reads only when it starts.
    pub const BACKLOG: &str = "listenBacklog";
    /// Its entry for the new connections a second that a pod's firewall lets in.
    pub const CONNECTIONS: &str = "connectionsPerSecond";
    /// Its entry for the new connections that the firewall lets in at once.
    pub const BURST: &str = "connectionBurst";
    /// While a pod has this annotation, it is its turn to take up the ConfigMap's workers.
    /// Setting it also makes the kubelet refresh the volume at once.
    pub const TURN: &str = "tailhold.io/reload";
    /// The name of the container port where the agent reports.
    pub const PORT_NAME: &str = "tailhold";
    /// The most workers, and the longest backlog.
    pub const MAX_SETTING: u16 = 20_000;
}

/// The pod template of an Apache Deployment, or one of its pods.
#[derive(Clone, Copy, Debug)]
pub struct ApachePod<'a>(pub &'a PodSpec);

impl<'a> ApachePod<'a> {
    /// The ConfigMap that is projected beside the annotation [`agent::TURN`].
    pub fn config_map(self) -> Option<&'a str> {
        let volumes = self.0.volumes.iter().flatten();
        let mut projections =
            volumes.filter_map(|volume| volume.projected.as_ref()?.sources.as_ref());
        let sources = projections.find(|sources| {
            let items = sources
                .iter()
                .filter_map(|source| source.downward_api.as_ref()?.items.as_ref());
            let mut fields = items.flatten().filter_map(|item| item.field_ref.as_ref());
            fields.any(|field| field.field_path.contains(agent::TURN))
        })?;
        sources
            .iter()
            .find_map(|source| Some(&*source.config_map.as_ref()?.name))
    }

    /// Where the agent reports.
    pub fn agent_port(self) -> Option<i32> {
        let port = self
            .ports()
            .find(|port| port.name.as_deref() == Some(agent::PORT_NAME));
        port.map(|port| port.container_port)
    }

    /// The declared ports of all containers, sidecars included.
    pub fn ports(self) -> impl Iterator<Item = &'a ContainerPort> {
        let containers = self
            .0
            .containers
            .iter()
            .chain(self.0.init_containers.iter().flatten());
        containers.flat_map(|container| container.ports.iter().flatten())
    }

    /// The container of this name, or the first.
    pub fn httpd(self, name: Option<&str>) -> Option<&'a Container> {
        let mut containers = self.0.containers.iter();
        containers.find(|container| name.is_none_or(|name| container.name == name))
    }

    /// In bytes.
    pub fn memory_limit(httpd: &Container) -> Option<f64> {
        quantity(&httpd.resources.as_ref()?.limits.as_ref()?.get("memory")?.0)
    }
}
