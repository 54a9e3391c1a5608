//! The errors with which Redis refuses a command.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// Each message is Redis's own, since libraries match on its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "UPPERCASE")]
pub enum ErrorKind {
    #[strum(message = "-ERR lockstorm injected this error\r\n")]
    Err,
    #[strum(message = "-READONLY You can't write against a read only replica.\r\n")]
    ReadOnly,
    #[strum(message = "-OOM command not allowed when used memory > 'maxmemory'.\r\n")]
    Oom,
    #[strum(message = "-LOADING Redis is loading the dataset in memory\r\n")]
    Loading,
    #[strum(
        message = "-BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.\r\n"
    )]
    Busy,
    #[strum(message = "-MISCONF Errors writing to the AOF file: No space left on device\r\n")]
    Misconf,
    #[strum(message = "-TRYAGAIN Multiple keys request during rehashing of slot\r\n")]
    TryAgain,
    #[strum(message = "-NOREPLICAS Not enough good replicas to write.\r\n")]
    NoReplicas,
}

impl ErrorKind {
    /// As RESP.
    pub fn reply(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }
}
