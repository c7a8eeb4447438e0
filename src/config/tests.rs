use super::*;

const EXAMPLE: &str = include_str!("../../deploy/xpledger.toml");

fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Config::parse(text, variables).map_err(|error| error.to_string())
}

fn refusal(text: &str, variables: &[(&str, &str)]) -> String {
    parse(text, variables).err().unwrap_or_else(|| panic!("accepted: {text} {variables:?}"))
}

#[test]
fn the_example_shows_the_defaults() {
    let facts = |config: Config| {
        let Config {
            name,
            grace,
            cache_bytes,
            max_grant_xp: _,
            home,
            partitions,
            level_up_format,
            publishes_progress,
            cassandra,
            http,
            log,
            sources,
        } = config;
        (
            name,
            grace,
            cache_bytes,
            home,
            partitions,
            (level_up_format, publishes_progress),
            cassandra.nodes,
            cassandra.tls,
            (http.listen, http.open),
            log.format,
            log.level,
            sources,
        )
    };
    assert!(facts(parse(EXAMPLE, &[]).unwrap()) == facts(parse("", &[]).unwrap()));
}

#[test]
fn the_example_loads_with_every_key_set() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&secret, "hush\r\n").unwrap();
    let text = Regex::new(r"(?m)^#(\S)").unwrap().replace_all(EXAMPLE, "$1");
    let text = Regex::new(r"/run/secrets/\w+").unwrap().replace_all(&text, secret.path().to_str().unwrap());
    let text = text.replace("token_file = \"/etc/xpledger/", "token = \"");
    let config = parse(&text, &[]).unwrap();
    let secrets =
        [config.home.properties.get("sasl.password"), config.cassandra.password.as_ref(), config.http.token.as_ref()];
    assert_eq!(secrets.map(|secret| secret.unwrap().as_str()), ["hush"; 3]);
    let (source, cluster) = &config.sources[0];
    assert_eq!((source.max_award_xp, source.count_from), (Some(1000), "2026-03-01".parse().ok()));
    assert!(cluster.properties.is_empty(), "another cluster is not offered the home's credentials");
}

#[test]
fn every_number_and_switch_of_the_example_can_come_from_the_environment() {
    let mut section = String::new();
    let mut variables = Vec::new();
    for line in EXAMPLE.lines().map(|line| line.trim_start_matches('#')) {
        match line.split_once(" = ") {
            _ if line == "[[source]]" => section = "source__0__".into(),
            _ if line.starts_with('[') => section = format!("{}__", line.trim_matches(['[', ']'])),
            Some((key, value)) if value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok() => {
                variables.push((format!("XPLEDGER_{section}{key}").to_uppercase(), value))
            }
            _ => {}
        }
    }
    assert!(variables.contains(&("XPLEDGER_KAFKA__PROGRESS".into(), "false")), "{variables:?}");
    for (name, value) in variables {
        assert_eq!(parse(EXAMPLE, &[(&name, value)]).err(), None);
    }
}

#[test]
fn the_environment_overrides_the_file() {
    let variables = [
        ("XPLEDGER_KAFKA__BROKERS", "k:1"),
        ("XPLEDGER_KAFKA__PARTITIONS", "3"),
        ("XPLEDGER_KAFKA__PROPERTIES__SASL_PASSWORD", "123"),
        ("XPLEDGER_CASSANDRA__NODES", "a:1, b:2"),
        ("XPLEDGER_CASSANDRA__PASSWORD", "true"),
        ("XPLEDGER_SOURCE__EU_WEST__MAX_AWARD_XP", "5"),
        ("XPLEDGER_SOURCE__0__FORMAT", "json"),
        ("XPLEDGER_SOURCE__US__TOPICS", "a,b"),
        ("XPLEDGER_HTTP__USER__DESK__ROLE", "support"),
        ("XPLEDGER_HTTP__USER__DESK__TOKEN", "123"),
        ("XPLEDGER_SERVICE_HOST", "set by Kubernetes"),
    ];
    let config = parse("kafka.brokers = 'old:1'\n[[source]]\nname = 'eu-west'", &variables).unwrap();
    assert_eq!((config.home.brokers.as_str(), config.partitions), ("k:1", 3));
    assert_eq!(
        (config.cassandra.nodes, config.cassandra.password),
        (vec!["a:1".into(), "b:2".into()], Some("true".into()))
    );
    let [(eu, cluster), (us, _)] = &config.sources[..] else { panic!("two sources") };
    assert_eq!(
        (eu.max_award_xp, eu.format, cluster.properties["sasl.password"].as_str()),
        (Some(5), Format::Json, "123")
    );
    assert_eq!(us.topics, ["a", "b"]);
    let [User { name, role: Role::Support, token: Some(token), .. }] = &config.http.user[..] else {
        panic!("one user")
    };
    assert_eq!([name, token], ["desk", "123"]);
}

#[test]
fn a_wrong_configuration_names_the_key() {
    for (text, key) in [
        ("nam = 'xp'", "nam"),
        ("name = 'xp; drop'", "name"),
        ("grace = 'soon'", "grace"),
        ("grace = '31d'", "grace"),
        ("[kafka]\nbroker = 'a'", "kafka.broker"),
        ("kafka.partitions = 0", "kafka.partitions"),
        ("kafka.level_up_format = 'avro'", "kafka.level_up_format"),
        ("cassandra.nodes = []", "cassandra.nodes"),
        ("http.listen = 'everywhere'", "http.listen"),
        ("http.token_file = '/no/such/file'", "http.token_file"),
        ("http.user = [{ name = 'a', role = 'boss', token = 't' }]", "http.user[0].role"),
        ("http.user = [{ name = 'a', role = 'admin' }]", "http.user[0].token"),
        ("http = { token = 't', user = [{ name = 'a', role = 'admin', token = 't' }] }", "http.user[0].token"),
        (
            "http.user = [{ name = 'a', role = 'admin', token = 't' }, { name = 'A', role = 'viewer' }]",
            "http.user[1].name",
        ),
        ("http.user_header = 'X-User'", "http.user_header"),
        ("source = [{ topics = ['^('] }]", "source[0].topics"),
        ("source = [{ name = 'grants' }]", "source[0].name"),
        ("source = [{}, { name = 'us', count_from = 2026-03-01T00:00:00 }]", "source[1].count_from"),
        ("source = [{ name = 'eu' }, { name = 'eu' }]", "source.name"),
        ("\n\nname = ", "line 3"),
    ] {
        let refusal = refusal(text, &[]);
        assert!(refusal.starts_with(&format!("configuration: {key}: ")), "{refusal}");
    }
    assert!(refusal("", &[("XPLEDGER_KAFKA__BROKER", "a")]).contains("kafka.broker: "));
}

#[test]
fn a_token_never_passes_to_another_user() {
    let stays = "{ name = 'lead@studio.example', role = 'admin', token = 'own' }";
    let users = |variables: &[(&str, &str)]| {
        let config = parse(&format!("http.user = [{stays}]"), variables).unwrap();
        Vec::from_iter(config.http.user.iter().map(|user| format!("{} {}", user.name, user.token.as_ref().unwrap())))
    };
    assert_eq!(users(&[("XPLEDGER_HTTP__USER__LEAD_STUDIO_EXAMPLE__TOKEN", "new")]), ["lead@studio.example new"]);
    let whole_user = [
        ("XPLEDGER_HTTP__USER__0__NAME", "tool"),
        ("XPLEDGER_HTTP__USER__0__ROLE", "viewer"),
        ("XPLEDGER_HTTP__USER__0__TOKEN", "its"),
    ];
    assert_eq!(users(&whole_user), ["lead@studio.example own", "tool its"]);

    let lookalikes = format!("{stays}, {{ name = 'lead.studio@example', role = 'viewer', token = 'other' }}");
    for (users, variable, wanted) in [
        (stays, "XPLEDGER_HTTP__USER__0__TOKEN", "by place"),
        (stays, "XPLEDGER_HTTP__USER__0__ROLE", "by place"),
        (stays, "XPLEDGER_HTTP__USER__LEAVER__TOKEN", "names no user"),
        (&lookalikes, "XPLEDGER_HTTP__USER__LEAD_STUDIO_EXAMPLE__TOKEN", "several users"),
    ] {
        let refusal = refusal(&format!("http.user = [{users}]"), &[(variable, "7734")]);
        assert!(refusal.contains(wanted) && !refusal.contains("7734"), "{refusal}");
    }
}

#[test]
fn every_secret_is_read_in_one_way() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    type Read = fn(Config) -> Option<String>;
    let secrets: [(&str, &str, Read); 5] = [
        ("HTTP__TOKEN", "HTTP__TOKEN_FILE", |config| config.http.token),
        ("HTTP__PROXY_TOKEN", "HTTP__PROXY_TOKEN_FILE", |config| config.http.proxy_token),
        ("HTTP__USER__A__TOKEN", "HTTP__USER__A__TOKEN_FILE", |config| config.http.user[0].token.clone()),
        ("CASSANDRA__PASSWORD", "CASSANDRA__PASSWORD_FILE", |config| config.cassandra.password),
        ("KAFKA__PROPERTIES__SASL_PASSWORD", "KAFKA__PROPERTY_FILES__SASL_PASSWORD", |mut config| {
            config.home.properties.remove("sasl.password")
        }),
    ];
    for written in ["hu sh\n", "\u{feff}hu sh", " hu sh \r\n"] {
        std::fs::write(&file, written).unwrap();
        for (key, file_key, read) in secrets {
            let text = match key {
                "HTTP__PROXY_TOKEN" => "http.user_header = 'X-User'",
                "HTTP__USER__A__TOKEN" => "http.user = [{ name = 'a', role = 'admin' }]",
                _ => "",
            };
            for (key, value) in [(key, written), (file_key, path)] {
                let config = parse(text, &[(&format!("XPLEDGER_{key}"), value)]).unwrap();
                assert_eq!(read(config).as_deref(), Some("hu sh"), "{key} {written:?}");
            }
        }
    }
    assert!(refusal("", &[("XPLEDGER_HTTP__TOKEN", " \n")]).contains("is empty"));
    assert!(refusal("", &[("XPLEDGER_HTTP__TOKEN", "one\ntwo")]).contains("several lines"));
}

#[test]
fn no_error_shows_a_secret() {
    for text in [
        "cassandra.password = 7734",
        "http.token = '7734",
        "kafka.properties = 'sasl.password=7734'",
        "http.user = [{ name = 'a', role = 'admin', token = 7734 }]",
    ] {
        assert!(!refusal(text, &[]).contains("7734"), "{text}");
    }
}

#[test]
fn a_source_may_not_read_our_own_topics() {
    for (topic, allowed) in [("^.*", false), ("xp.grants", false), (r"^.*\.match-end$", true)] {
        let config = parse(&format!("source = [{{ topics = ['{topic}'] }}]"), &[]).unwrap();
        assert_eq!(config.check_sources_avoid(&["xp.grants"]).is_ok(), allowed, "{topic}");
    }
}
