//! Text from a driver or a log, made unable to start a line of our output. A line of its own could
//! pass for a verdict, or for a command to a CI system, which ignores indentation.

/// With its line breaks spelled out.
pub fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// With a mark before each line but the first, which must follow words of ours.
pub fn lines(text: &str) -> String {
    text.replace('\n', "\n    | ")
}
