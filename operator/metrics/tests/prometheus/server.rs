//! A Prometheus on loopback that lives as long as one test.

use std::{
    fs::File,
    process::{Child, Command},
    time::Duration,
};

use prost::Message;
use tailhold_metrics::{EndpointConfig, Reader};
use tempfile::TempDir;

use crate::samples::{NOW, TimeSeries};

pub(crate) struct Prometheus {
    pub(crate) address: String,
    process: Child,
    _folder: TempDir,
}

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = 1)]
    series: Vec<TimeSeries>,
}

impl Prometheus {
    pub(crate) async fn with(series: impl IntoIterator<Item = Vec<TimeSeries>>) -> Self {
        let prometheus = Self::start("", &[]).await;
        prometheus.write(series).await;
        prometheus
    }

    pub(crate) async fn start(config: &str, flags: &[String]) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let log = folder.path().join("log");
        let process = Command::new("prometheus")
            .current_dir(&folder)
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:0",
                "--web.enable-remote-write-receiver",
                "--enable-feature=native-histograms",
            ])
            .args(flags)
            .stderr(File::create(&log).unwrap())
            .spawn()
            .expect("prometheus is on the PATH");
        let mut prometheus = Self {
            address: String::new(),
            process,
            _folder: folder,
        };
        let listening = regex::Regex::new(r#"Listening on".* address=(\S+)"#).unwrap();
        prometheus.address = eventually(async || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(prometheus.process.try_wait().unwrap().is_none(), "{log}");
            let address = listening.captures(&log)?[1].to_owned();
            log.contains("Server is ready").then_some(address)
        })
        .await;
        prometheus
    }

    pub(crate) async fn write(&self, series: impl IntoIterator<Item = Vec<TimeSeries>>) {
        let series = Vec::from_iter(series.into_iter().flatten());
        for chunk in series.chunks(2000) {
            let series = chunk.to_vec();
            let body =
                snap::raw::Encoder::new().compress_vec(&WriteRequest { series }.encode_to_vec());
            let call = http().post(format!("{}/api/v1/write", self.url()));
            let response = call.body(body.unwrap()).send().await.unwrap();
            assert!(
                response.status().is_success(),
                "{:?}",
                response.text().await
            );
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn endpoint(&self) -> EndpointConfig {
        endpoint(&self.url())
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader::new(vec![self.endpoint()]).unwrap()
    }

    /// What Prometheus itself makes of `query` at [`NOW`].
    pub(crate) async fn evaluate(&self, query: &str) -> f64 {
        let form = [("query", query), ("time", &NOW.as_secs().to_string())];
        let call = http().post(format!("{}/api/v1/query", self.url()));
        let response = call.form(&form).send().await.unwrap();
        let reply: serde_json::Value = response.json().await.unwrap();
        let value = reply["data"]["result"][0]["value"][1].as_str();
        value.unwrap_or_else(|| panic!("{reply}")).parse().unwrap()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// An endpoint with time to spare on a loaded machine.
pub(crate) fn endpoint(url: &str) -> EndpointConfig {
    EndpointConfig {
        timeout: Duration::from_secs(120),
        ..EndpointConfig::new("main", url)
    }
}

pub(crate) fn http() -> reqwest::Client {
    // This installs the TLS provider.
    Reader::new(Vec::new()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    client.build().unwrap()
}

/// Serves `router` on loopback until the test ends, and gives its address.
pub(crate) async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

/// Passes a query's form on to the Prometheus at `url`.
pub(crate) async fn forward(url: &str, form: String) -> String {
    let call = http().post(format!("{url}/api/v1/query")).body(form);
    let call = call.header("content-type", "application/x-www-form-urlencoded");
    call.send().await.unwrap().text().await.unwrap()
}

pub(crate) async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(found) = attempt().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the condition did not hold within two minutes");
}
