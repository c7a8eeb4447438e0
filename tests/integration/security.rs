use crate::prelude::*;

#[test]
#[ignore = "slow"]
fn tls_and_passwords_work_and_each_mistake_is_named() {
    let mut stack = Stack::at(33, &[("STACK_SECURE", "1")]);
    stack.run("up");
    let stranger = Stack::at(34, &[("STACK_SECURE", "1")]);
    stranger.run("up kafka");
    stranger.run("kill");
    let [ca, wrong_ca] = [&stack, &stranger].map(|stack| stack.folder().join("cert.pem").display().to_string());
    let config = format!(
        "{TWO_SOURCES}
        kafka.properties = {{ security.protocol = 'SASL_SSL', sasl.mechanism = 'SCRAM-SHA-512', sasl.username = 'xp', ssl.ca.location = '{ca}' }}
        kafka.property_files = {{ sasl.password = 'password' }}
        cassandra = {{ username = 'cassandra', ca_file = '{ca}' }}"
    );
    let mut xp = Deployment::configured(&stack.host, &config);
    xp.write("password", "secret\n");
    xp.env.extend([
        ("XPLEDGER_KAFKA__BROKERS", "127.0.0.33:9094".into()),
        ("XPLEDGER_CASSANDRA__PASSWORD", "cassandra".into()),
    ]);
    wait_for("Cassandra's first role", || xp.run("init").status.success());
    let instance = xp.start();
    let matches = season("p", 100, 5, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    xp.expect(&instance, &matches);
    assert!(!instance.log().contains("secret"));
    instance.stop();

    let right = xp.env.clone();
    xp.write("wrong", "hunter2");
    for (key, value, command, wanted) in [
        ("XPLEDGER_KAFKA__PROPERTY_FILES__SASL_PASSWORD", "wrong", "tail", "check the user name and password"),
        ("XPLEDGER_KAFKA__PROPERTIES__SSL_CA_LOCATION", &wrong_ca, "tail", "check the CA certificate"),
        ("XPLEDGER_KAFKA__PROPERTIES__SASL_USERNAME", "guest", "run", "lacks a permission: allow Read, Write"),
        ("XPLEDGER_CASSANDRA__PASSWORD", "hunter2", "show ana", "check cassandra.username and the password"),
        ("XPLEDGER_CASSANDRA__CA_FILE", &wrong_ca, "show ana", "check the CA certificate"),
    ] {
        xp.env.insert(key, value.into());
        assert!(!xp.refuses(command, &[wanted]).contains("hunter2"));
        xp.env = right.clone();
    }

    let session = block_on(async {
        let mut tls = openssl::ssl::SslContextBuilder::new(openssl::ssl::SslMethod::tls_client()).unwrap();
        tls.set_ca_file(&ca).unwrap();
        let builder = scylla::client::session_builder::SessionBuilder::new().known_node(&stack.host);
        builder.user("cassandra", "cassandra").tls_context(Some(tls.build())).build().await.unwrap()
    });
    for statement in [
        "CREATE ROLE app WITH LOGIN = true AND PASSWORD = 'cassandra'".into(),
        format!("GRANT SELECT ON KEYSPACE {} TO app", xp.name),
    ] {
        block_on(session.query_unpaged(statement, ())).unwrap();
    }
    xp.env.insert("XPLEDGER_CASSANDRA__USERNAME", "app".into());
    xp.refuses("run", &["the Cassandra role lacks a permission"]);

    // A node that asks for a client certificate takes the stack's own, which it trusts.
    stack.run("kill cassandra");
    stack.env.push(("STACK_CLIENT_CERTIFICATES", "1".into()));
    stack.run("up cassandra");
    assert!(!xp.run("show ana").status.success());
    xp.env.insert("XPLEDGER_CASSANDRA__CERT_FILE", stack.folder().join("server.pem").display().to_string());
    xp.ok("show ana");
    stack.run("kill cassandra");
    stack.env.pop();
    stack.run("up cassandra");
    wait_for("the session to return", || block_on(session.query_unpaged("LIST ROLES", ())).is_ok());

    // The guardrail does not hold for a superuser.
    block_on(session.query_unpaged(format!("GRANT MODIFY ON KEYSPACE {} TO app", xp.name), ())).unwrap();
    stack.run("kill cassandra");
    stack.env.push(("STACK_CASSANDRA_YAML", "user_timestamps_enabled: false".into()));
    stack.run("up cassandra");
    xp.refuses("run", &["refuses USING TIMESTAMP", "user_timestamps_enabled"]);
}
