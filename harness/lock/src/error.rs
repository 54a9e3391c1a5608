//! Why a call failed, in the terms that a caller reacts to.

/// Why a lock was not acquired, or not held to the end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Redis answered, and the lock was somebody else's for the whole wait.
    #[error("the lock is busy")]
    Busy,
    /// Redis gave no usable answer in time. Trying again may help.
    #[error("Redis is unavailable: {0}")]
    Unavailable(String),
    /// The lock was held and no longer is, so somebody else may have entered.
    #[error("the lock was lost before it was released")]
    Lost,
    /// Redis turned the client down, for its password, its rights or a command that it lacks. Trying again will not help.
    #[error("Redis rejected the request: {0}")]
    Rejected(String),
    /// A name, an option or an address cannot be used.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn stopped() -> Self {
        Self::Unavailable("the client's thread has ended".into())
    }

    pub(crate) fn silent() -> Self {
        Self::Unavailable("no reply came in time".into())
    }
}
