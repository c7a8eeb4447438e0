//! The driver's errors are told apart by their types, so these tests make it produce each, against a fake node.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::ssl::SslAcceptor;
use openssl::x509::X509;

use super::*;

fn fake_node(serve: impl Fn(TcpStream) + Send + 'static) -> config::CassandraSection {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let nodes = vec![listener.local_addr().unwrap().to_string()];
    std::thread::spawn(move || listener.incoming().flatten().for_each(serve));
    config::CassandraSection { nodes, ..config::CassandraSection::default() }
}

/// Speaks just enough CQL to ask for a password, and to refuse it with this message.
fn refuse_sign_in(mut client: TcpStream, message: &str) -> std::io::Result<()> {
    const STARTUP: u8 = 1;
    const OPTIONS: u8 = 5;
    const ERROR: u8 = 0;
    const AUTHENTICATE: u8 = 3;
    const SUPPORTED: u8 = 6;
    const BAD_CREDENTIALS: [u8; 4] = [0, 0, 1, 0];
    let string = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    loop {
        let mut header = [0; 9];
        client.read_exact(&mut header)?;
        let [_, _, stream_high, stream_low, request, length @ ..] = header;
        client.read_exact(&mut vec![0; u32::from_be_bytes(length) as usize])?;
        let (reply, body) = match request {
            OPTIONS => (SUPPORTED, vec![0, 0]),
            STARTUP => (AUTHENTICATE, string("org.apache.cassandra.auth.PasswordAuthenticator")),
            _ => (ERROR, [&BAD_CREDENTIALS[..], &string(message)].concat()),
        };
        let length = (body.len() as u32).to_be_bytes();
        client.write_all(&[&[0x84, 0, stream_high, stream_low, reply][..], &length, &body].concat())?;
    }
}

async fn fault(config: config::CassandraSection) -> Fault {
    open(&config, "xp").await.err().unwrap()
}

#[tokio::test]
async fn a_missing_or_wrong_password_names_the_setting_and_an_outage_of_the_roles_does_not() {
    let node = |message: &'static str, username: Option<&str>| config::CassandraSection {
        username: username.map(str::to_owned),
        ..fake_node(move |client| drop(refuse_sign_in(client, message)))
    };
    for username in [None, Some("app")] {
        let fault = fault(node("Provided username app and/or password are incorrect", username)).await;
        assert!(matches!(&fault, Fault::Fatal(why) if why.contains("check cassandra.username")), "{fault:?}");
    }
    let fault = fault(node("Unable to perform authentication: Cannot achieve consistency level", Some("app"))).await;
    assert!(matches!(fault, Fault::Unavailable(..)), "{fault:?}");
}

#[tokio::test]
async fn a_certificate_that_no_authority_signed_names_the_setting() {
    let key = PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap();
    let mut certificate = X509::builder().unwrap();
    certificate.set_pubkey(&key).unwrap();
    certificate.set_not_before(&Asn1Time::days_from_now(0).unwrap()).unwrap();
    certificate.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
    certificate.sign(&key, MessageDigest::sha256()).unwrap();
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
    tls.set_private_key(&key).unwrap();
    tls.set_certificate(&certificate.build()).unwrap();
    let tls = tls.build();

    let fault =
        fault(config::CassandraSection { tls: true, ..fake_node(move |client| drop(tls.accept(client))) }).await;
    assert!(matches!(&fault, Fault::Fatal(why) if why.contains("check the CA certificate")), "{fault:?}");
}

#[tokio::test]
async fn a_frozen_node_gives_no_answer() {
    let fault = fault(fake_node(|mut client| drop(std::io::copy(&mut client, &mut std::io::sink())))).await;
    assert!(matches!(&fault, Fault::Unavailable(_, why) if why.ends_with("no answer")), "{fault:?}");
}
