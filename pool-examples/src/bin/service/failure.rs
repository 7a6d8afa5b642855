//! The answer to a request that gave no value.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use pool_executors::JoinError;
use rusqlite::ErrorCode;

use crate::pools::NoValue;

/// It is sent as plain text, so it may quote the request.
pub(crate) struct Failure(StatusCode, String);

impl Failure {
    pub(crate) fn bad_request(problem: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, problem.into())
    }

    pub(crate) fn no_database() -> Self {
        let problem =
            "no database; add a [database] section with a `path` to the file, and restart";
        Self(StatusCode::NOT_FOUND, problem.into())
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
            return NoValue::Failed(JoinError::Cancelled).into();
        }
        // The cause may name a path, which is no business of the client's.
        crate::log(format_args!("a query failed: {error}"));
        Self(StatusCode::INTERNAL_SERVER_ERROR, "the query failed; the log says why".into())
    }
}

impl From<NoValue> for Failure {
    fn from(why: NoValue) -> Self {
        match why {
            NoValue::NoSuchPool { name, known } => {
                let problem = format!("no pool {name:?}; set `pool` to one of {known:?}");
                Self(StatusCode::NOT_FOUND, problem)
            }
            NoValue::Rejected(reason) => {
                Self(StatusCode::SERVICE_UNAVAILABLE, format!("task rejected: {reason}"))
            }
            NoValue::TooSlow(limit) => {
                Self(StatusCode::GATEWAY_TIMEOUT, format!("no answer within {limit:?}"))
            }
            NoValue::Failed(error @ JoinError::Panicked(_)) => {
                Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            }
            NoValue::Failed(error) => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, problem) = self;
        let retry =
            (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, 1)]);
        (status, retry, problem + "\n").into_response()
    }
}
