//! Installs the chart and drives the sample shop through a rise and fall of load. Beside that,
//! it floods a real Apache, with an AdmissionPolicy and without.

use anyhow::{Result, ensure};
use tailhold_e2e::{Namespace, Overload, Shop, Site, Surge, Tier};

const FLOOD_SECONDS: f64 = 20.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let ((), overload) = tokio::try_join!(scaling(), overload())?;
    println!("{overload}");
    Ok(())
}

/// Gives its story as text, so that it does not run into the other act's.
async fn overload() -> Result<String> {
    let (managed, stock) = (
        Namespace::create("demo-policy").await?,
        Namespace::create("demo-stock").await?,
    );
    let Overload {
        ordinary, flooded, ..
    } = Overload::with_policy(&managed, &Site::samples()?, FLOOD_SECONDS).await?;
    let policies = managed.kubectl(&["get", "admissionpolicies"]).await?;
    let collapsed = Overload::stock(&stock, FLOOD_SECONDS).await?;
    let story = format!(
        "Meanwhile, one Apache pod behind Traefik, with a capacity of {} requests a second and an objective of p95 within {} ms:\n\
         AdmissionPolicy, 70% load  {ordinary}\n\
         AdmissionPolicy, 3x load   {flooded}\n\
         Stock Apache,    3x load   {collapsed}\n\n{policies}",
        Site::CAPACITY,
        1e3 * Site::OBJECTIVE,
    );
    ensure!(
        flooded.in_time > collapsed.in_time.max(Site::CAPACITY / 2.0),
        "the policy did not protect Apache:\n{story}"
    );
    Ok(story)
}

async fn scaling() -> Result<()> {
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
