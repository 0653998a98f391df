//! Real pods scale out and in to hold a target.

use anyhow::Result;
use tailhold_e2e::{Growth, Namespace, Shop, Surge};

async fn surge(name: &str, shop: &Shop, strategy: &str, rate: f64) -> Result<Vec<Growth>> {
    let namespace = Namespace::create(name).await?;
    let (surge, ()) = tokio::try_join!(
        Surge::prepare(&namespace, shop),
        namespace.install_operator(&[])
    )?;
    let mut guarantee = shop.guarantee(&namespace);
    guarantee["spec"]["strategy"] = strategy.into();
    surge.play(&guarantee, rate).await
}

fn assert_alone_scaled(saturated: &str, tiers: &[Growth]) {
    for growth in tiers {
        if growth.tier == saturated {
            assert!(
                growth.before < growth.most && growth.after < growth.most,
                "{tiers:?}"
            );
        } else {
            assert_eq!(growth.most, 1, "an idle tier grew: {tiers:?}");
        }
    }
}

#[tokio::test]
async fn adaptive_scales_only_the_saturated_tier_out_and_in() -> Result<()> {
    assert_alone_scaled(
        "app",
        &surge("adaptive", &Shop::three_tiers(), "Adaptive", 10.0).await?,
    );
    Ok(())
}

#[tokio::test]
async fn neural_fuzzy_scales_only_the_saturated_tier_out_and_in() -> Result<()> {
    assert_alone_scaled(
        "app",
        &surge("neural-fuzzy", &Shop::three_tiers(), "NeuralFuzzy", 10.0).await?,
    );
    Ok(())
}

#[tokio::test]
async fn pods_throttled_by_a_cpu_limit_scale_out_and_in() -> Result<()> {
    assert_alone_scaled(
        "web",
        &surge("cpu-bound", &Shop::cpu_bound(), "Adaptive", 5.0).await?,
    );
    Ok(())
}
