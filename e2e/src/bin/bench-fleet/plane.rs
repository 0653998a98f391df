//! A real etcd and API server on loopback. No controller runs, so workloads have the status that we give them.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
    config::Kubeconfig,
};
use serde_json::{Value, json};
use tailhold_e2e::wait_for;

use crate::process::{Process, free_port};

pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) struct Plane {
    pub(crate) folder: PathBuf,
    pub(crate) client: Client,
    pub(crate) api_server: Process,
    _etcd: Process,
}

impl Plane {
    pub(crate) async fn start(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Process::start(&folder, "openssl", "genrsa -out accounts.key 2048")?
            .finish()
            .await?;
        Process::start(&folder, "openssl", "rand -hex -out token 16")?
            .finish()
            .await?;
        let token = fs::read_to_string(folder.join("token"))?;
        fs::write(
            folder.join("tokens.csv"),
            format!("{},admin,1,system:masters", token.trim()),
        )?;

        let [store, peer, port] = [free_port()?, free_port()?, free_port()?];
        let store = format!("http://127.0.0.1:{store}");
        let etcd = format!(
            "--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls=http://127.0.0.1:{peer}"
        );
        let etcd = Process::start(&folder, "etcd", &etcd)?;
        let api_server = format!(
            "--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --service-cluster-ip-range=198.19.0.0/24 --service-account-issuer=tailhold \
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"
        );
        let api_server = Process::start(&folder, "kube-apiserver", &api_server)?;

        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": folder.join("apiserver.crt")});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "fleet",
            "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "admin"}}],
            "clusters": [{"name": "fleet", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token.trim()}}],
        });
        fs::write(folder.join("kubeconfig"), kubeconfig.to_string())?;
        let connect = async || {
            let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig.clone())?;
            let mut config =
                Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
            config.proxy_url = None;
            let client = Client::try_from(config)?;
            client
                .request_text(http::Request::get("/readyz").body(Vec::new())?)
                .await?;
            Ok(Some(client))
        };
        let client = wait_for("the API server", PATIENCE, connect).await?;
        let plane = Self {
            folder,
            client,
            api_server,
            _etcd: etcd,
        };
        plane.create(tailhold_api::definitions()).await?;
        plane
            .await_path("/apis/tailhold.io/v1alpha1/learnedstates")
            .await?;
        plane
            .await_path("/apis/tailhold.io/v1alpha1/delayguarantees")
            .await?;
        Ok(plane)
    }

    pub(crate) async fn await_path(&self, path: &str) -> Result<()> {
        let get = async || {
            Ok(Some(
                self.client
                    .request_text(http::Request::get(path).body(Vec::new())?)
                    .await?,
            ))
        };
        wait_for(path, PATIENCE, get).await.map(drop)
    }

    pub(crate) async fn create(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let create = async |object: Value| {
            let object: DynamicObject = serde_json::from_value(object)?;
            let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(
                object.types.clone().unwrap_or_default(),
            )?);
            let api = match &object.metadata.namespace {
                Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
                None => Api::all_with(self.client.clone(), &resource),
            };
            api.create(&PostParams::default(), &object).await?;
            anyhow::Ok(())
        };
        stream::iter(objects)
            .map(create)
            .buffer_unordered(8)
            .try_collect()
            .await
    }
}

impl Drop for Plane {
    /// The logs stay.
    fn drop(&mut self) {
        for data in ["etcd", "data"] {
            fs::remove_dir_all(self.folder.join(data)).ok();
        }
    }
}
