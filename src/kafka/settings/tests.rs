use super::*;

const TRANSACTOR: ClientRole<'_> = ClientRole::Transactor { id: "id", timeout: TRIAL_TRANSACTION_TIMEOUT };

fn cluster(properties: &[(&str, &str)]) -> Cluster {
    let properties = properties.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Cluster { properties, ..Cluster::default() }
}

fn for_source(properties: &[(&str, &str)]) -> Result<Settings> {
    Settings::new(&cluster(properties), "xp")
}

fn for_home(properties: &[(&str, &str)]) -> Result<Settings, String> {
    Settings::for_home(&cluster(properties), "xp").map_err(|fault| fault.to_string())
}

fn value(settings: &Settings, role: ClientRole<'_>, key: &str) -> String {
    settings.config(role).create_native_config().unwrap().get(key).unwrap()
}

#[test]
fn a_users_property_beats_ours_under_any_of_its_names() {
    for (key, given, read_as) in [
        ("compression.codec", "zstd", "compression.codec"),
        ("compression.type", "zstd", "compression.codec"),
        ("queue.buffering.max.ms", "7", "linger.ms"),
        ("delivery.timeout.ms", "9000", "message.timeout.ms"),
        ("topic.message.timeout.ms", "9000", "message.timeout.ms"),
    ] {
        let settings = for_home(&[(key, given)]).unwrap();
        // Each configuration applies its properties in another order.
        assert!((0..30).all(|_| value(&settings, ClientRole::Producer(Readers::Anybody), read_as) == given), "{key}");
    }
}

#[test]
fn a_property_that_clashes_only_with_one_of_ours_works_for_every_client() {
    let settings = for_home(&[
        ("socket.timeout.ms", "30000"),
        ("message.max.bytes", "20000000"),
        ("session.timeout.ms", "90000"),
        ("reconnect.backoff.ms", "5000"),
        ("linger.ms", "5000"),
        ("topic.delivery.timeout.ms", "120000"),
    ])
    .unwrap();
    for role in [
        ClientRole::Member { group: "g", routes: false },
        ClientRole::Scan,
        ClientRole::TopicQueries,
        ClientRole::GroupQueries("g"),
    ] {
        settings.try_out(role, RDKafkaType::RD_KAFKA_CONSUMER).unwrap();
    }
    let of_producers =
        |key| [ClientRole::Producer(Readers::Anybody), TRANSACTOR].map(|role| value(&settings, role, key));
    assert_eq!(of_producers("socket.timeout.ms"), ["30000", "3000"]);
    assert_eq!(of_producers("message.max.bytes"), ["20000000", "20000000"]);
}

#[test]
fn properties_that_cannot_work_are_refused_at_the_check_by_name() {
    for (properties, wanted) in [
        (&[("max.in.flight.requests.per.connection", "10")][..], "max.in.flight"),
        (&[("retries", "0")], "retries"),
        (&[("receive.message.max.bytes", "1000000")], "receive.message.max.bytes"),
        (&[("session.timeout.ms", "90000"), ("max.poll.interval.ms", "70000")], "max.poll.interval.ms"),
        (&[("compression.codec", "zstd"), ("compression.type", "gzip")], "compression.codec and compression.type"),
    ] {
        let refusal = for_home(properties).err().unwrap();
        assert!(refusal.contains(wanted), "{refusal}");
    }
    assert!(for_source(&[("retries", "0")]).is_ok(), "a source's cluster is only read");
}

#[test]
fn a_silent_broker_is_given_up_sooner_at_home_unless_the_user_says_otherwise() {
    let silence = |settings: Settings| value(&settings, ClientRole::Scan, "socket.timeout.ms");
    assert_eq!(silence(for_home(&[]).unwrap()), "4000");
    assert_eq!(silence(for_source(&[]).unwrap()), "15000");
    assert_eq!(silence(for_home(&[("socket.timeout.ms", "30000")]).unwrap()), "30000");
}
