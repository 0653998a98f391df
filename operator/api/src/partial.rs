//! An object of any namespaced kind, of which only some fields are decoded.

use std::borrow::Cow;

use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

/// An object's metadata, and the fields that `B` picks from the rest.
#[derive(Clone, Debug, Deserialize)]
pub struct Partial<B> {
    /// The object's metadata.
    pub metadata: ObjectMeta,
    /// The other fields.
    #[serde(flatten)]
    pub body: B,
}

impl<B> Resource for Partial<B> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.kind).into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.group).into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.version).into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.plural).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Ignores a field of an unexpected shape. Otherwise one odd object would fail the listing of its whole kind.
pub(crate) fn if_usual<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    field: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(serde_json::Value::deserialize(field)?).unwrap_or_default())
}
