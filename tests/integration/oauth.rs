//! OAUTHBEARER with OIDC client credentials: a real broker checks the tokens of an endpoint on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::Signer;

use crate::prelude::*;

const SECRET: &str = "open-sesame";
const TOKEN_SECONDS: u64 = 15;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn token(key: &PKey<Private>, audience: &str) -> String {
    let header = json!({ "alg": "RS256", "typ": "JWT", "kid": "test" });
    let claims = json!({ "sub": "xp", "aud": audience, "iat": now(), "exp": now() + TOKEN_SECONDS });
    let signed = [header, claims].map(|part| BASE64_URL.encode(part.to_string())).join(".");
    let signature = Signer::new(MessageDigest::sha256(), key).unwrap().sign_oneshot_to_vec(signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL.encode(signature))
}

/// Answers one request for a token, whose audience is the request's path.
fn answer(mut client: &TcpStream, key: &PKey<Private>) -> Option<()> {
    let mut request = BufReader::new(client);
    let head: Vec<String> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut form = String::new();
    request.take(header("Content-Length: ")?.parse().ok()?).read_to_string(&mut form).ok()?;
    let is_known = header("Authorization: Basic ")? == BASE64_STANDARD.encode(format!("xpledger:{SECRET}"));
    let (status, body) = if is_known && form.contains("grant_type=client_credentials") {
        let token = token(key, header("POST /")?.split(' ').next()?);
        ("200 OK", json!({ "access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS }))
    } else {
        ("401 Unauthorized", json!({ "error": "invalid_client" }))
    };
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close");
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}

/// Returns the endpoint's address, and its public keys.
fn start_token_endpoint() -> (String, Value) {
    let rsa = Rsa::generate(2048).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let [n, e] = [rsa.n(), rsa.e()].map(|number| BASE64_URL.encode(number.to_vec()));
    let key = PKey::from_rsa(rsa).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            answer(&client, &key);
        }
    });
    (url, json!({ "keys": [{ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": "test", "n": n, "e": e }] }))
}

#[test]
#[ignore = "slow"]
fn oidc_client_credentials_work_past_the_life_of_a_token_and_each_mistake_is_named() {
    let (endpoint, keys) = start_token_endpoint();
    let mut xp = Deployment::configured("127.0.0.56", "");
    xp.write("keys.json", &keys.to_string());
    let keys = xp.folder.path().join("keys.json").display().to_string();
    let stack = Stack::at(56, &[("STACK_SECURE", "1"), ("STACK_JWKS", &keys)]);
    stack.run("up kafka");
    xp.configure(&format!(
        "{TWO_SOURCES}
        [kafka.properties]
        'security.protocol' = 'SASL_SSL'
        'ssl.ca.location' = '{}'
        'sasl.mechanism' = 'OAUTHBEARER'
        'sasl.oauthbearer.method' = 'oidc'
        'sasl.oauthbearer.token.endpoint.url' = '{endpoint}/kafka'
        'sasl.oauthbearer.client.id' = 'xpledger'
        [kafka.property_files]
        'sasl.oauthbearer.client.secret' = 'secret'",
        stack.folder().join("cert.pem").display()
    ));
    xp.write("secret", SECRET);
    xp.env.extend([("XPLEDGER_KAFKA__BROKERS", format!("{}:9094", stack.host)), ("XPLEDGER_CASSANDRA__NODES", host())]);
    xp.ok("init");

    xp.env.insert("RUST_LOG", "info,librdkafka=debug".into());
    let instance = xp.start();
    xp.env.remove("RUST_LOG");
    let (load, mut level_ups) = under_load(&xp);
    // The broker ends a session when its token expires.
    let first_tokens_expired = now() + TOKEN_SECONDS + 1;
    while now() < first_tokens_expired {
        more(&mut level_ups);
    }
    more(&mut level_ups);
    xp.expect(&instance, &load.stop());
    let is_discreet = |said: &str| [SECRET, "hunter2", "eyJ"].iter().all(|secret| !said.contains(secret));
    assert!(is_discreet(&instance.log()), "a secret or a token is in the log");
    instance.stop();

    xp.write("secret", "hunter2");
    assert!(is_discreet(
        &xp.refuses("tail", &["check the token endpoint and the client's id and secret", "invalid_client"])
    ));
    xp.write("secret", SECRET);
    xp.env.insert("XPLEDGER_KAFKA__PROPERTIES__SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL", format!("{endpoint}/elsewhere"));
    assert!(is_discreet(&xp.refuses("tail", &["authentication failed", "invalid_token"])));
    remove(&host(), &xp.name);
}
