//! What a request asks for.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::HeaderMap;
use serde::Deserialize;

use crate::failure::Failure;
use crate::pools::Order;

/// Those of every route that runs on a pool.
const COMMON_KEYS: [&str; 3] = ["pool", "wait_ms", "timeout_ms"];

/// A route that runs on a pool.
pub(crate) struct Route {
    pub(crate) path: &'static str,
    pub(crate) default_pool: &'static str,
    pub(crate) own_keys: &'static [&'static str],
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub(crate) fn order<'a>(
        &'a self,
        route: &Route,
        headers: &'a HeaderMap,
    ) -> Result<Order<'a>, Failure> {
        let is_known = |key: &str| COMMON_KEYS.contains(&key) || route.own_keys.contains(&key);
        if let Some(key) = self.0.keys().find(|key| !is_known(key)) {
            return Err(Failure::bad_request(format!("unknown parameter {key:?}")));
        }
        Ok(Order {
            route: route.path,
            pool: self.0.get("pool").map_or(route.default_pool, String::as_str),
            tenant: tenant(headers)?,
            max_wait: self.milliseconds("wait_ms")?,
            timeout: self.milliseconds("timeout_ms")?.unwrap_or(Duration::MAX),
        })
    }

    pub(crate) fn text(&self, key: &str) -> Result<String, Failure> {
        self.0.get(key).cloned().ok_or_else(|| Failure::bad_request(format!("`{key}` is missing")))
    }

    pub(crate) fn number(&self, key: &str, limit: u32) -> Result<u32, Failure> {
        let number = self.0.get(key).and_then(|value| value.parse().ok());
        number.filter(|&number| number <= limit).ok_or_else(|| {
            Failure::bad_request(format!("`{key}` must be a whole number from 0 to {limit}"))
        })
    }

    fn milliseconds(&self, key: &str) -> Result<Option<Duration>, Failure> {
        let time = self.0.get(key).map(|value| value.parse().map(Duration::from_millis));
        time.transpose().map_err(|_| {
            Failure::bad_request(format!("`{key}` must be a whole number of milliseconds"))
        })
    }
}

/// A real service would take this from the client's credentials, or a flooder could use many names.
fn tenant(headers: &HeaderMap) -> Result<Option<&str>, Failure> {
    let mut values = headers.get_all("x-tenant").iter();
    match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
        (None | Some(Ok("")), None) => Ok(None),
        (Some(Ok(name)), None) => Ok(Some(name)),
        _ => Err(Failure::bad_request("`X-Tenant` must be given at most once, in UTF-8")),
    }
}
