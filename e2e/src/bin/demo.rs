//! Installs the chart and drives the sample shop through a rise and fall of load.

use anyhow::Result;
use tailhold_e2e::{Namespace, Shop, Surge, Tier};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut shop = Shop::three_tiers();
    // With a slower db, two tiers have to grow, by different amounts.
    shop.tiers[2] = Tier::new("db", 50, 2);
    let namespace = Namespace::create("demo").await?;
    println!("Installing the chart with Helm, and starting the shop");
    let (surge, ()) = tokio::try_join!(
        Surge::prepare(&namespace, &shop),
        namespace.install_operator(&[])
    )?;
    let guarantee = shop.guarantee(&namespace);
    println!("\n{}", serde_saphyr::to_string(&guarantee)?);
    surge.play(&guarantee, 10.0).await?;
    println!(
        "\n{}",
        namespace.kubectl(&["get", "delayguarantees"]).await?
    );
    Ok(())
}
