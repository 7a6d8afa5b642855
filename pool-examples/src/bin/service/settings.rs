//! The service's own file, of which the pools are one section.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow};
use pool_executors::PoolConfig;
use serde::Deserialize;

use crate::database::DatabaseSettings;

pub(crate) const SAMPLE: &str = include_str!("pools.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) database: Option<DatabaseSettings>,
    #[serde(default)]
    pub(crate) pools: BTreeMap<String, PoolConfig>,
}

impl Settings {
    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        toml::from_str(text).map_err(|error| anyhow!(abridged(&error.to_string())))
    }
}

/// The parser quotes the line and the value at fault, which can be of any length.
fn abridged(message: &str) -> String {
    message.lines().take(8).map(|line| format!("{line:.700}")).collect::<Vec<_>>().join("\n")
}

pub(crate) fn read(file: &Path) -> anyhow::Result<String> {
    fs::read_to_string(file).with_context(|| cannot_use(file))
}

pub(crate) fn cannot_use(file: &Path) -> String {
    format!("cannot use {}", file.display())
}
