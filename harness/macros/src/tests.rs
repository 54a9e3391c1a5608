//! Each mistake is a compile error that says what to write. `lockstorm-lock` tests what compiles.

const FUNCTION: &str =
    "async fn ship(locks: &Locks, order: &Order) -> Result<(), Error> { Ok(()) }";

#[track_caller]
fn assert_advises(settings: &str, item: &str, advice: &str) {
    let error =
        crate::expand::locked(settings.parse().unwrap(), item.parse().unwrap()).unwrap_err();
    assert!(error.to_string().contains(advice), "{settings}: {error}");
}

#[test]
fn a_mistake_in_the_settings_says_what_to_write() {
    for (settings, advice) in [
        ("", "key = \"order:{id}\""),
        (r#""order""#, "key = \"order:{id}\""),
        ("key = order", "key = \"order:{id}\""),
        (r#"key = "a", key = "b""#, "keep one"),
        (r#"key = "a", ttl = "5s""#, "`lease`, `watchdog`"),
        (r#"key = "a", watchdog"#, "watchdog = \"30s\""),
        (r#"key = "a", lease = "5s", watchdog = "5s""#, "not both"),
        (r#"key = "a", wait = 5"#, "with its unit"),
        (r#"key = "a", lease = "forever""#, "with its unit"),
        (r#"key = "a", lease = "0s""#, "at least \"10ms\""),
    ] {
        assert_advises(settings, FUNCTION, advice);
    }
}

#[test]
fn a_mistake_in_the_key_says_what_to_write() {
    for (key, advice) in [
        ("", "is empty"),
        ("order:{id}", "one of [`locks`, `order`]"),
        ("order:{}", "one of [`locks`, `order`]"),
        ("order:{order.id + 1}", "not an argument or a field"),
        ("order:{order.id", "no partner"),
        ("order}", "no partner"),
    ] {
        assert_advises(&format!("key = {key:?}"), FUNCTION, advice);
    }
}

#[test]
fn a_function_that_cannot_be_locked_says_what_to_write() {
    for (item, advice) in [
        ("struct Order;", "on an `async fn`"),
        ("fn ship(locks: &Locks) -> Result<(), Error> { Ok(()) }", "write `async fn`"),
        ("async fn ship(locks: &Locks) {}", "return `Result<"),
        ("async fn ship() -> Result<(), Error> { Ok(()) }", "`locks: &Locks`"),
    ] {
        assert_advises(r#"key = "a""#, item, advice);
    }
}
