//! Workbooks, archives, JSON arrays, encodings and quotes.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::exported::{Learned, ratings, rows, spelled};
use crate::harness::Workspace;
use crate::logs::QUICK;

fn zipped(members: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(name.as_ref(), zip::write::SimpleFileOptions::default().compression_level(Some(6))).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each sheet is given as CSV. A number that ends in `d` is styled as a date.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |text: &str| match text.strip_suffix('d').filter(|days| days.parse::<f64>().is_ok()) {
        Some(days) => format!("<c s='1'><v>{days}</v></c>"),
        None if text.parse::<f64>().is_ok() => format!("<c><v>{text}</v></c>"),
        None => format!("<c t='inlineStr'><is><t>{text}</t></is></c>"),
    };
    let relation =
        |id, kind, target: &str| format!("<Relationship Id='r{id}' Type='{RELATIONS}/{kind}' Target='{target}'/>");
    let mut members = Vec::new();
    let mut listed = String::new();
    let mut related = String::new();
    for (at, sheet) in sheets.iter().enumerate() {
        let rows: String =
            sheet.lines().map(|line| format!("<row>{}</row>", line.split(',').map(cell).collect::<String>())).collect();
        members
            .push((format!("xl/worksheets/{at}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
        listed += &format!("<sheet name='Sheet {at}' sheetId='{at}' r:id='r{at}'/>");
        related += &relation(at, "worksheet", &format!("worksheets/{at}.xml"));
    }
    let parts = [
        ("_rels/.rels", format!("<Relationships>{}</Relationships>", relation(0, "officeDocument", "xl/workbook.xml"))),
        ("xl/workbook.xml", format!("<workbook xmlns:r='{RELATIONS}'><sheets>{listed}</sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{related}</Relationships>")),
        ("xl/styles.xml", "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='22'/></cellXfs></styleSheet>".into()),
    ];
    members.extend(parts.map(|(name, content)| (name.into(), content)));
    zipped(&members)
}

#[test]
fn every_packing_gives_the_same_model_from_a_file_or_a_pipe() {
    let clean = ratings();
    let objects = rows().map(|it| json!({"user": it.user, "item": it.item, "rating": it.rating, "time": it.date()}));
    let array = format!("{:#}", Value::from_iter(objects));
    let days = |seconds: usize| 25_569.0 + seconds as f64 / 86_400.0;
    let sheet = spelled("Ratings by customer\n\nuser,item,rating,date", |it| {
        format!("{},{},{},{}d", it.user, it.item, it.rating, days(it.seconds))
    });
    let (first, second) = sheet.split_at(sheet.find("\n120,").unwrap());
    let expected = Learned::from(&clean, &[]);
    for (name, bytes) in [
        ("array", array.clone().into_bytes()),
        ("wrapped", format!("{{\n\"data\": {array},\n\"next\": null\n}}").into_bytes()),
        ("zstd", zstd::encode_all(array.as_bytes(), 0).unwrap()),
        ("zip", zipped(&[("README.txt", "Hello"), ("__MACOSX/._log.csv", "\0"), ("data/log.csv", &clean)])),
        ("workbook", workbook(&["About this report", &format!("{sheet}Grand Total,,512")])),
        ("two sheets", workbook(&[first, &format!("user,item,rating,date{second}"), "item,title\n501,Hat"])),
    ] {
        assert_eq!(Learned::from(&bytes, &[]), expected, "{name}");
        let piped = Workspace::new();
        piped.run_with(&[&["train", "-"], QUICK].concat(), &[], &bytes).succeeds();
        assert_eq!(Learned::of(&piped), expected, "{name}");
    }
}

#[test]
fn a_fault_inside_is_named_and_a_cut_file_is_refused() {
    let refused = |bytes: &[u8], words: &[&str]| Workspace::new().train(bytes, QUICK).fails(words);
    refused(&workbook(&["Title\n\nuser,item,count\n1,2,3\n1,3,many"]), &["line 5, column count"]);
    refused(&workbook(&["user,item\n1,2", "item,user\n1,2"]), &["Sheet 0, Sheet 1"]);
    refused(&workbook(&["user,item\n12345678901234567890,2"]), &["rounded"]);
    refused(br#"[{"user": 1, "item": 2, "count": 1}, {"user": 1, "item": 3, "count": "x"}]"#, &["object 2"]);
    refused(br#"[{"user": 1, "item": 2}, {"user": 1, "it"#, &["cannot read"]);
    refused(&zipped(&[("a.csv", "1,2"), ("b c.csv", "1,2")]), &["a.csv, 'b c.csv'", "unzip -p events.csv"]);
    for whole in [zstd::encode_all(ratings().as_bytes(), 0).unwrap(), zipped(&[("a.csv", ratings())])] {
        refused(&whole[..whole.len() - 30], &["cannot read"]);
    }
}

#[test]
fn a_bomb_is_refused() {
    let frame = zstd::encode_all(&vec![b'\n'; 16 << 20][..], 1).unwrap();
    let stream = [zstd::encode_all(&b"{\"user\": 1, \"item\": 2}\n"[..], 1).unwrap(), frame.repeat(1000)].concat();
    Workspace::new().train(stream, QUICK).fails(&["500 times"]);

    // The size in the archive's directory is raised to 2 GiB, and lowered to 10 bytes.
    for (size, words) in [(1u32 << 31, "500 times"), (10, "cannot read")] {
        let mut archive = zipped(&[("a.csv", ratings())]);
        let entry = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
        archive[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        Workspace::new().train(archive, QUICK).fails(&[words]);
    }
    let onion = (0..5).fold(ratings().into_bytes(), |inner, _| zstd::encode_all(&inner[..], 0).unwrap());
    Workspace::new().train(onion, QUICK).fails(&["layers"]);
}

#[test]
fn other_formats_are_named_with_a_pipe() {
    let tar = [&b"log.csv"[..], &[0; 250], b"ustar\0"].concat();
    for (start, words) in [
        (&b"BZh91AY&SY\0"[..], "bzip2 -dc 'my log; rm' | alsike train -"),
        (b"\xfd7zXZ\0", "xz -dc 'my log; rm'"),
        (&zstd::encode_all(&tar[..], 0).unwrap(), "tar -xOf 'my log; rm'"),
        (b"{'user': 1, 'item': 2}\n", "Python literals"),
        (b"[[1, 2], [1, 3]]", "jq -r '.[] | @csv'"),
        (b"SQLite format 3\0", "sqlite3 -csv"),
    ] {
        let workspace = Workspace::new();
        workspace.write("my log; rm", start);
        workspace.run(&["train", "my log; rm"]).fails(&[words]);
    }
}

#[test]
fn an_encoding_is_asked_for_and_reused() {
    for events in [&b"user,item\na,caf\xe9\nb,th\xe9\n"[..], b"{\"user\": \"a\", \"item\": \"caf\xe9\"}\n"] {
        let workspace = Workspace::new();
        workspace.train(events, QUICK).fails(&["UTF-8", "--encoding windows-1252"]);
        workspace.train(events, &["--encoding", "klingon"]).fails(&["--encoding"]);
        workspace.train(events, &[QUICK, &["--encoding", "latin-1"]].concat()).succeeds();
        workspace.train(events, &["--params", "current"]).succeeds();
        assert_eq!(workspace.serve().totals("a"), "café=1");
    }
}

#[test]
fn a_backslash_may_escape_quotes_however_late_the_first_comes() {
    for padding in [0, 40_000] {
        let early = "\"a\";\"x\"\n".repeat(padding);
        let events = format!("\"user\";\"item\"\n{early}\"b\";\"12\\\"\"\n\"b\";\"A \\\"Walk\\\"; a Talk\"\n");
        assert_eq!(Workspace::trained(&events, QUICK).serve().totals("b"), "12\"=1 A \"Walk\"; a Talk=1");
    }
    assert_eq!(Workspace::trained("user,item\n\"b\",\"C:\\\"\n\"b\",\"x\"\n", QUICK).serve().totals("b"), "C:\\=1 x=1");
}
