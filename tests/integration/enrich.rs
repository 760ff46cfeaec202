//! The encoder that the server uses, beside the command. tests/enrich has the command's own tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use alsike_enrich::{EncodeError, Encoder, Permissions};
use serde_json::{Value, json};

use crate::harness::Workspace;

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\xff\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// An embeddings server whose vectors depend on every byte of an input. It refuses the word `poison`.
fn provider() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap())));
    url
}

fn answer(mut stream: &TcpStream) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let request: Value = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    let entry = |(index, input): (usize, &Value)| {
        let hash = input.to_string().bytes().fold(1u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        json!({"index": index, "embedding": hash.to_le_bytes()})
    };
    let body = json!({"data": Value::from_iter(request["input"].as_array().unwrap().iter().enumerate().map(entry))});
    let status = if request.to_string().contains("poison") { 400 } else { 200 };
    write!(stream, "HTTP/1.1 {status} OK\r\nConnection: close\r\n\r\n{body}").unwrap();
}

fn encoder(spec: Value) -> Encoder {
    Encoder::new(&spec, Permissions::default()).unwrap()
}

#[test]
fn the_encoder_makes_the_vectors_of_the_run_that_it_is_given() {
    let workspace = Workspace::new();
    let items = [
        json!({"title": " red mug ", "tags": ["a", "b"], "price": 2.5, "image": "a.gif"}),
        json!({"title": "a long title ".repeat(9), "price": 3}),
        json!({"image": "a.gif"}),
        json!({"title": " ", "tags": []}),
    ];
    let settings = "template = '{title} ({tags}) at {price}'\nimage = 'image'\nmax_text_bytes = 40\napi_key_env = ''";
    let column = format!("name = 'vector'\nprovider = 'jina'\nmodel = 'm'\nendpoint = '{}'", provider());
    workspace.write("columns.toml", format!("[[column]]\n{column}\n{settings}"));
    workspace.write("shop/items.jsonl", items.iter().map(|item| format!("{item}\n")).collect::<String>());
    workspace.write("shop/a.gif", GIF);
    workspace.write("secret.gif", GIF);
    let flags = ["--config", "columns.toml", "--out", "out.jsonl", "--cache", "cache"];
    workspace.run(&[&["enrich", "shop/items.jsonl"][..], &flags].concat()).succeeds();

    let record: Value = serde_json::from_slice(&workspace.read("out.jsonl.columns.json")).unwrap();
    let permissions = Permissions { catalog_folder: Some(workspace.path("shop")), ..Permissions::default() };
    let encoder = Encoder::new(&record["vector"], permissions).unwrap();
    assert_eq!(encoder.fields(), ["title", "tags", "price", "image"]);
    let embed = |item: &Value| encoder.embed_row(item.as_object().unwrap());
    let rows = serde_json::Deserializer::from_slice(&workspace.read("out.jsonl")).into_iter().collect::<Vec<_>>();
    let vector = |row: serde_json::Result<Value>| serde_json::from_value(row.unwrap()["vector"].take()).unwrap();
    let made: Vec<Option<Vec<f32>>> = rows.into_iter().map(vector).collect();
    assert_eq!(made.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, true, false]);
    assert_eq!(items.iter().map(|item| embed(item).unwrap()).collect::<Vec<_>>(), made);
    assert_eq!(encoder.embed_image(GIF).ok(), made[2]);

    let own_server = format!("{}/a.gif", provider());
    for item in [json!({"image": "../secret.gif"}), json!({"image": own_server})] {
        assert!(matches!(embed(&item), Err(EncodeError::Picture(_))), "{item}");
    }
    assert!(matches!(embed(&json!({"title": "poison"})), Err(EncodeError::Input(_))));
    assert!(matches!(encoder.embed_image(b"<html>"), Err(EncodeError::Input(_))));
}

#[test]
fn a_search_gets_the_query_prefix_and_only_the_towers_that_there_are() {
    let spec = json!({"provider": "openai", "model": "m", "endpoints": [provider()], "text": ["title"]});
    let with = |name: &str, value: Value| {
        let mut spec = spec.clone();
        spec[name] = value;
        encoder(spec)
    };
    let plain = encoder(spec.clone());
    assert_eq!(
        with("query_prefix", json!("query: ")).embed_text("mug").unwrap(),
        plain.embed_text("query: mug").unwrap()
    );
    assert!(matches!(plain.embed_text(" "), Err(EncodeError::Input(_))));
    assert!(matches!(plain.embed_text("poison"), Err(EncodeError::Input(why)) if why.starts_with("HTTP 400")));
    for picture in [GIF, b"<html>"] {
        assert!(matches!(plain.embed_image(picture), Err(EncodeError::Unsupported(why)) if why.contains("only text")));
    }
    assert!(matches!(with("width", json!(5)).embed_text("mug"), Err(EncodeError::Unavailable(_))));
}

#[test]
fn a_record_cannot_choose_a_server_that_was_not_allowed() {
    // This spelling reaches the test's own server, and is not one of those taken for loopback.
    let elsewhere = provider().replace("127.0.0.1", "[::ffff:127.0.0.1]");
    let spec = json!({"provider": "openai", "model": "m", "endpoints": [provider(), elsewhere], "text": "title"});
    assert!(
        matches!(encoder(spec.clone()).embed_text("mug"), Err(EncodeError::Unavailable(why)) if why.contains("--allow-endpoint"))
    );
    let permissions = Permissions { endpoints: vec![elsewhere.parse().unwrap()], ..Permissions::default() };
    assert!(Encoder::new(&spec, permissions).unwrap().embed_text("mug").is_ok());
}

#[test]
fn the_encoder_gives_up_on_a_silent_provider_and_loads_nothing_until_used() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", listener.local_addr().unwrap());
    let over =
        |endpoints: Value| encoder(json!({"provider": "openai", "model": "m", "endpoints": endpoints, "text": "a"}));
    let started = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(over(json!([silent, provider()])).embed_text("mug").unwrap().len(), 4));
        assert!(matches!(over(json!([silent])).embed_text("mug"), Err(EncodeError::Unavailable(_))));
    });
    assert!(started.elapsed() < Duration::from_secs(20));

    let missing = encoder(json!({"model": Workspace::new().path("gone"), "text": "title"}));
    assert!(matches!(missing.embed_text("mug"), Err(EncodeError::Unavailable(why)) if why.contains("is missing")));
}
