//! From text to each pool's settings.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Value;

use super::{RegistryError, Settings};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    pools: BTreeMap<String, Table>,
}

/// Values stay untyped here, so that the error for a bad one can name its pool and key.
type Table = BTreeMap<String, Value>;

pub(super) fn parse(text: &str) -> Result<BTreeMap<String, Settings>, RegistryError> {
    let file: File = toml::from_str(text)
        .map_err(|error| RegistryError::of_file(error.to_string().trim_end()))?;
    let mut pools = BTreeMap::new();
    for (name, table) in file.pools {
        let mut settings = Settings::default();
        for (key, value) in table {
            settings
                .set(&key, &value)
                .map_err(|problem| RegistryError::of_key(&name, &key, problem))?;
        }
        pools.insert(name, settings);
    }
    Ok(pools)
}
