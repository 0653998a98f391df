//! The paper's limit on new connections, as an nftables table in the pod's network namespace.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use tokio::process::Command;
use tracing::info;

/// Connections a second, and connections at once.
type Limit = (u32, u32);

pub(super) struct Firewall {
    port: u16,
    exempt: Vec<IpAddr>,
    limit: Option<Limit>,
}

impl Firewall {
    pub(super) fn new(port: u16, exempt: &[IpAddr]) -> Self {
        Self {
            port,
            exempt: exempt.to_vec(),
            limit: None,
        }
    }

    /// The limit in force.
    pub(super) fn limit(&self) -> Option<Limit> {
        self.limit
    }

    pub(super) async fn set(&mut self, limit: Option<Limit>) -> anyhow::Result<()> {
        let output = Command::new("nft").arg(self.script(limit)).output().await;
        let output =
            output.context("cannot run nft, which --firewall-port needs in the agent's image")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "nft, which needs NET_ADMIN, failed: {}",
            complaint.trim()
        );
        info!(?limit, "set the firewall");
        self.limit = limit;
        Ok(())
    }

    /// One transaction, so no connection finds the chain empty.
    fn script(&self, limit: Option<Limit>) -> String {
        let exemptions = self.exempt.iter().map(|address| match address {
            IpAddr::V4(address) => format!("ip saddr {address} accept"),
            IpAddr::V6(address) => format!("ip6 saddr {address} accept"),
        });
        // A reset refuses at once. A dropped SYN would be sent again, and be late.
        let refusal = limit.map(|(rate, burst)| {
            format!(
                "iifname != \"lo\" tcp dport {} tcp flags & (syn | ack) == syn \
                 limit rate over {rate}/second burst {burst} packets reject with tcp reset",
                self.port
            )
        });
        let rules = exemptions.chain(refusal);
        let rules: String = rules
            .map(|rule| format!("add rule inet tailhold input {rule}\n"))
            .collect();
        format!(
            "add table inet tailhold\n\
             add chain inet tailhold input {{ type filter hook input priority 0; }}\n\
             flush chain inet tailhold input\n{rules}"
        )
    }
}
