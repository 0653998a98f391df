//! The CEL rules that the API server applies across fields.

use serde_json::{Value, json};

use crate::MAX_TIERS;

fn rule(rule: impl Into<String>, message: &str) -> Value {
    json!({"rule": rule.into(), "message": message})
}

/// A list of one rule.
pub(crate) fn only(test: impl Into<String>, message: &str) -> Value {
    json!([rule(test, message)])
}

fn rule_at(field: &str, rule: impl Into<String>, message: &str) -> Value {
    json!({"rule": rule.into(), "message": message, "fieldPath": format!(".{field}")})
}

/// Whether `tier` goes by `name`. A comparison in each branch keeps the server's cost estimate finite.
fn is_named(tier: &str, name: &str) -> String {
    format!("(has({tier}.name) ? {tier}.name == {name} : {tier}.scaleTargetRef.name == {name})")
}

pub(crate) fn between(least: &str, most: &str) -> Value {
    only(
        format!("duration(self) >= duration('{least}') && duration(self) <= duration('{most}')"),
        &format!("must be a duration from {least} to {most}"),
    )
}

pub(crate) fn budget() -> Value {
    let percent = "double(self.replace('%', ''))";
    only(
        format!("{percent} > 0.0 && {percent} <= 50.0"),
        "must be above 0% and at most 50%",
    )
}

pub(crate) fn tier() -> Value {
    json!([
        rule_at(
            "maxReplicas",
            "self.minReplicas <= self.maxReplicas",
            "maxReplicas must be at least minReplicas",
        ),
        rule_at(
            "fallbackReplicas",
            "!has(self.fallbackReplicas) || self.fallbackReplicas <= self.maxReplicas",
            "fallbackReplicas must be at most maxReplicas",
        ),
    ])
}

pub(crate) fn tiers() -> Value {
    // Comprehensions that give an index need Kubernetes 1.33.
    let indices = format!("{:?}", Vec::from_iter(0..MAX_TIERS));
    json!([
        rule(
            format!(
                "self.all(a, self.exists_one(b, has(a.name) ? {} : {}))",
                is_named("b", "a.name"),
                is_named("b", "a.scaleTargetRef.name"),
            ),
            "each tier needs a name of its own",
        ),
        rule(
            "self.all(a, self.exists_one(b, a.scaleTargetRef.name == b.scaleTargetRef.name \
             && a.scaleTargetRef.kind == b.scaleTargetRef.kind))",
            "two tiers have the same scaleTargetRef",
        ),
        rule(
            format!(
                "{indices}.all(i, i >= size(self) || !has(self[i].calls) || {indices}.all(j, j > i \
                 || !((has(self[j].name) ? self[j].name : self[j].scaleTargetRef.name) in self[i].calls)))"
            ),
            "calls may name only later tiers, so that they form no cycle",
        ),
    ])
}

pub(crate) fn spec() -> Value {
    json!([
        rule_at(
            "tiers",
            format!(
                "self.tiers.all(t, !has(t.calls) || t.calls.all(c, self.tiers.exists(u, {}) \
                 || (has(self.dependencies) && self.dependencies.exists(d, d.name == c))))",
                is_named("u", "c"),
            ),
            "calls must name tiers or dependencies",
        ),
        rule_at(
            "dependencies",
            format!(
                "!has(self.dependencies) || self.dependencies.all(d, \
                 self.dependencies.exists_one(e, e.name == d.name) && !self.tiers.exists(t, {}))",
                is_named("t", "d.name"),
            ),
            "each dependency needs a name that no tier or other dependency has",
        ),
        rule_at(
            "schedules",
            format!(
                "!has(self.schedules) || self.schedules.all(s, s.tiers.all(b, self.tiers.exists(t, {} \
                 && (has(b.maxReplicas) || !has(b.minReplicas) || b.minReplicas <= t.maxReplicas))))",
                is_named("t", "b.name"),
            ),
            "schedules must name tiers, and a minReplicas above the tier's maximum needs a maxReplicas beside it",
        ),
    ])
}

pub(crate) fn scheduled_bounds() -> Value {
    json!([
        rule(
            "has(self.minReplicas) || has(self.maxReplicas)",
            "set minReplicas, maxReplicas or both",
        ),
        rule(
            "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
            "maxReplicas must be at least minReplicas",
        ),
    ])
}
