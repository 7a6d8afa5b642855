//! From text to each pool's settings.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::keys;
use super::value::Value;
use super::{PoolConfig, RegistryError};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    pools: BTreeMap<String, Table>,
}

/// Values stay untyped here, so that the error for a bad one can name its pool and key.
type Table = BTreeMap<String, Value>;

pub(super) fn parse(text: &str) -> Result<BTreeMap<String, PoolConfig>, RegistryError> {
    let file: File = toml::from_str(text)
        .map_err(|error| RegistryError::of_file(error.to_string().trim_end()))?;
    let read = |(name, table): (String, Table)| {
        let config = keys::read(table).map_err(|error| RegistryError::of_key(&name, &error))?;
        Ok((name, config))
    };
    file.pools.into_iter().map(read).collect()
}
