//! URLs, forms of request, the API key, proxies and HTTPS.

use std::sync::{Arc, Mutex};

use roofmark::measure::inference::{Address, Api, ApiKey};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::inference::BRIEF;
use crate::inference::assert_says;
use crate::inference::brief;
use crate::inference::inference;
use crate::inference::run;
use crate::inference::scripted::{Reply, listen, serve};
use crate::inference::steady;
use crate::support::Folder;

const KEY: &str = "sk-not-for-any-file";

#[test]
fn a_url_reads_as_people_type_it() {
    for (typed, models, api) in [
        ("localhost:8000", "http://localhost:8000/v1/models", None),
        (" HTTP://Localhost:8000/v1/ ", "http://localhost:8000/v1/models", None),
        ("https://llm.test/team", "https://llm.test/team/v1/models", None),
        ("https://llm.test/v1beta/openai", "https://llm.test/v1beta/openai/models", None),
        ("http://[::1]:80/v1/models", "http://[::1]/v1/models", None),
        ("llm.test/v1/chat/completions", "http://llm.test/v1/models", Some(Api::Chat)),
        ("llm.test/completions", "http://llm.test/models", Some(Api::Completions)),
    ] {
        let address = Address::parse(typed).unwrap();
        assert_eq!((address.url("models").as_str(), address.api), (models, api), "{typed}");
        assert_eq!(address.is_this_machine(), !typed.contains("llm.test"), "{typed}");
    }
    for typed in ["", "ftp://llm.test", "llm.test:port", "me:secret@llm.test", "llm.test/v1?key=secret"] {
        assert!(!Address::parse(typed).unwrap_err().to_string().contains("secret"), "{typed}");
    }
}

#[test]
fn the_request_takes_the_form_that_the_server_accepts() {
    let last = Arc::new(Mutex::new(serde_json::Value::Null));
    let seen = last.clone();
    let url = serve(move |request| {
        seen.lock().unwrap().clone_from(&request.body);
        match (request.body["model"].as_str().unwrap(), request.path.as_str()) {
            ("base", "/v1/chat/completions") => Reply::Status(400, "no chat template".into()),
            ("strict", _) if request.body["ignore_eos"] == true => Reply::Status(422, String::new()),
            _ => steady(request),
        }
    });
    for (flags, model, endpoint, ignores_eos) in [
        ("", "first", "chat/completions", true),
        ("--api completions", "first", "completions", true),
        ("--served-model base", "base", "completions", true),
        ("--served-model strict", "strict", "chat/completions", false),
    ] {
        let record = brief(&format!("{url}/v1"), &format!("--concurrency 1 {flags}")).exits(0).json();
        assert_eq!(record["inference"]["url"], format!("{url}/v1/{endpoint}"));
        assert_eq!(record["measurements"][0]["params"]["model"], model);
        let body = last.lock().unwrap();
        assert_eq!(
            (body["ignore_eos"] == true, &body["stream_options"]["include_usage"]),
            (ignores_eos, &true.into())
        );
    }
    assert_says(&brief(&url, "--served-model base --api chat").refusal(), "no chat template");
}

#[test]
fn the_key_reaches_the_server_and_nothing_else_even_if_the_server_repeats_it() {
    let url = serve(|request| match (request.authorization.as_deref(), request.number) {
        (Some(key), 2) => Reply::Status(500, format!("no quota for {key}")),
        (Some(key), 3) => Reply::Raw(format!("data: {{\"error\": \"{key} expired\"}}\n\n").into()),
        (Some(key), _) if key == format!("Bearer {KEY}") => steady(request),
        _ => Reply::Status(401, String::new()),
    });
    let (folder, line) = (Folder::new(), format!("{url} {BRIEF} --concurrency 1"));
    let variables = [("OPENAI_API_KEY", format!("{KEY}\r\n")), ("OPENAI_BASE_URL", format!("{url}/v1"))];
    let ran = run(inference(&folder, &line).envs(variables)).exits(1);
    assert_says(&ran.stdout, "no quota for Bearer [API key]");
    assert_says(&ran.stdout, "Bearer [API key] expired");
    let files: Vec<_> =
        folder.listing("results").iter().map(|name| folder.read(&format!("results/{name}"))).collect();
    assert_eq!(files.len(), 3);
    assert!(files.iter().chain([&ran.stdout, &ran.stderr]).all(|text| !text.contains(KEY)));

    run(inference(&folder, &format!("{line} --api-key-env OTHER")).env("OTHER", KEY)).exits(0);
    assert!(!run(&mut inference(&folder, &format!("{line} --api-key-env {KEY}"))).refusal().contains(KEY));
}

#[test]
fn a_part_of_the_key_is_cut_out_too() {
    let url = serve(|_| Reply::Status(403, format!("key {}... has no access", &KEY[..KEY.len() - 2])));
    let message =
        run(inference(&Folder::new(), &format!("{url} --api-key-env KEY")).env("KEY", KEY)).refusal();
    assert_says(&message, "(key [API key] has no access). Put a valid API key into KEY");
}

#[test]
fn the_usual_key_is_for_one_server_alone() {
    for (typed, base_url, is_sent) in [
        ("https://api.openai.com/v1", None, true),
        ("HTTPS://API.openai.com:443", None, true),
        ("api.openai.com", None, false),
        ("https://api.openai.com:8443", None, false),
        ("https://api.openai.com.llm.test", None, false),
        ("https://llm.test/api.openai.com", None, false),
        ("localhost:8000", None, false),
        ("localhost:8000", Some("http://localhost:8000/v1"), true),
        ("localhost:8001", Some("http://localhost:8000/v1"), false),
        ("http://llm.test", Some("https://llm.test/v1"), false),
        ("https://api.openai.com", Some("https://llm.test/v1"), false),
        ("https://api.openai.com", Some("no URL"), false),
    ] {
        assert_eq!(ApiKey::usual_one_is_for(&Address::parse(typed).unwrap(), base_url), is_sent, "{typed}");
    }
}

#[test]
fn another_server_gets_the_usual_key_only_when_it_is_named_and_a_401_says_how() {
    let url = serve(|request| match request.authorization {
        Some(_) => steady(request),
        None => Reply::Status(401, String::new()),
    });
    let with = |flags: &str| {
        let line = format!("{url} {BRIEF} --concurrency 1 {flags}");
        run(inference(&Folder::new(), &line).env("OPENAI_API_KEY", KEY))
    };
    assert_says(&with("").refusal(), "If it is this one's, add --api-key-env OPENAI_API_KEY");
    with("--api-key-env OPENAI_API_KEY").exits(0);
}

#[test]
fn nothing_that_is_saved_or_shown_holds_the_power_command_or_a_token_in_a_url() {
    let (url, folder) = (serve(steady), Folder::new());
    let line = format!("{url}/v1#hunter2 {} --concurrency 1 --out r.json", BRIEF.replace("0.2", "1"));
    let meter = "--power-command=set -x; mkdir once && echo 900 || false -P hunter2";
    let ran = run(inference(&folder, &line).arg(meter)).exits(0);
    assert_says(&crate::inference::finding(&folder.json("r.json"), "meter-failed"), "File exists");
    for text in
        ["r.json", "r.html", "r.svg"].map(|name| folder.read(name)).iter().chain([&ran.stdout, &ran.stderr])
    {
        assert!(!text.contains("hunter") && !text.contains("mkdir"), "{text}");
    }
}

#[test]
fn loopback_goes_through_no_proxy() {
    let (url, proxy) = (serve(steady), serve(|_| Reply::Status(403, "the proxy".into())));
    let variables = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy));
    let (folder, line) = (Folder::new(), format!("{url} {BRIEF} --concurrency 1"));
    run(inference(&folder, &line).envs(variables).env_remove("NO_PROXY").env_remove("no_proxy")).exits(0);
}

#[test]
fn https_works_with_a_private_authority_and_not_without_it() {
    let folder = Folder::new();
    let new_key = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let made = folder
            .command("openssl")
            .args(format!("{new_key} {rest}").split_whitespace())
            .output()
            .expect("openssl is missing; run scripts/test");
        assert!(made.status.success(), "{made:?}");
    }
    #[expect(deprecated, reason = "it is the product's provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chain = vec![CertificateDer::from_pem_file(folder.path("server.pem")).unwrap()];
    let tls =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path("server.key")).unwrap();
    let port =
        listen(Some(Arc::new(tls.with_no_client_auth().with_single_cert(chain, key).unwrap())), steady);

    let with = |flags: &str| {
        run(&mut inference(&folder, &format!("https://127.0.0.1:{port} {BRIEF} --concurrency 2 {flags}")))
    };
    folder.write("saved.pem", format!("\u{feff}{}", folder.read("ca.pem").replace('\n', " \r\n")));
    assert_says(&with("--ca-cert saved.pem").exits(0).stdout, "The SLA holds at 2 users");
    assert_says(&with("").refusal(), "--ca-cert");
    assert_says(&with("--ca-cert ca.key").refusal(), "holds no certificate");
    assert_says(&with("--ca-cert ca.pem --out ca.pem").refusal(), "ca.pem");
}
