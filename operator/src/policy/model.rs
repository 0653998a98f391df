//! A policy's model, parsed once for each version of its ConfigMap.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tailhold_api::AdmissionPolicySpec;
use tailhold_predictor::Model;

use super::{Scope, config::config};
use crate::report::Fault;

#[derive(Default)]
pub(super) struct ModelCache {
    /// The last good one. It stays in use while the ConfigMap is missing or damaged.
    model: Option<Model>,
    /// The policy's generation and the ConfigMap's version that it was read at.
    source: Option<(Option<i64>, Option<String>)>,
}

#[derive(PartialEq)]
pub(super) enum Refresh {
    Kept,
    Replaced,
}

impl ModelCache {
    pub(super) fn get(&self) -> Option<&Model> {
        self.model.as_ref()
    }

    pub(super) async fn refresh(&mut self, scope: Scope<'_>) -> Result<Refresh, Fault> {
        let (api, spec) = (scope.api::<ConfigMap>(), &scope.policy.spec);
        let (name, generation) = (
            &spec.model.config_map_ref.name,
            scope.policy.metadata.generation,
        );
        let missing = || {
            let advice = "store the output of `tailhold train` there. The last good settings stay";
            Fault::passing(
                "ModelMissing",
                format!("ConfigMap {name} does not exist; {advice}"),
            )
        };
        let head = scope
            .read(api.get_metadata_opt(name))
            .await?
            .ok_or_else(missing)?;
        if self.source == Some((generation, head.resource_version())) {
            return Ok(Refresh::Kept);
        }
        let config_map = scope.read(api.get_opt(name)).await?.ok_or_else(missing)?;
        let model = parse(&config_map, spec).map_err(|cause| {
            Fault::passing(
                "ModelInvalid",
                format!("ConfigMap {name}: {cause}. The last good settings stay"),
            )
        })?;
        let replaced = self.model.as_ref().is_some_and(|old| *old != model);
        (self.model, self.source) = (
            Some(model),
            Some((generation, config_map.resource_version())),
        );
        Ok(if replaced {
            Refresh::Replaced
        } else {
            Refresh::Kept
        })
    }
}

fn parse(config_map: &ConfigMap, spec: &AdmissionPolicySpec) -> Result<Model, String> {
    let key = spec.model.config_map_ref.key.as_ref();
    let mut entries =
        (config_map.data.iter().flatten()).filter(|(name, _)| key.is_none_or(|key| key == *name));
    let text = match (entries.next(), entries.next(), key) {
        (Some((_, text)), None, _) => text,
        (Some(_), Some(_), _) => {
            return Err("it has several entries; name one in configMapRef.key".into());
        }
        (None, _, Some(key)) => return Err(format!("it has no entry {key:?}")),
        (None, _, None) => return Err("it has no entries".into()),
    };
    let model = Model::from_json(text.as_bytes()).map_err(|error| error.to_string())?;
    let statistic = config(spec).statistic;
    if !model.summary().outputs.contains(&statistic) {
        return Err(format!(
            "the model was trained without {}, which the objective needs",
            statistic.column()
        ));
    }
    Ok(model)
}
