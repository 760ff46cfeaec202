//! Columns get their roles by what they hold, as well as by name.

use crate::exported::{Learned, Row, pairs, ratings, refused_then_trained, rows, spelled, typed_counts};
use crate::harness::{Workspace, assert_mentions};
use crate::logs::QUICK;

type Layout = (&'static str, fn(Row) -> String);

#[track_caller]
fn assert_all_read_as(clean: &str, layouts: &[Layout]) {
    let expected = Learned::from(clean, &[]);
    for (header, line) in layouts {
        let events = spelled(header, line);
        assert_eq!(Learned::from(&events, &[]), expected, "{}", &events[..150]);
    }
}

#[test]
fn ratings_are_known_under_any_header_or_none() {
    assert_all_read_as(
        &ratings(),
        &[
            ("", |it| format!("{}\t{}\t{}\t{}", it.user, it.item, it.rating, it.seconds)),
            ("", |it| format!("{}::{}::{}::{}.0", it.user, it.item, it.date(), it.rating)),
            ("user,item,label,time", |it| format!("{},{},{},{}", it.user, it.item, it.rating, it.seconds)),
            ("UserId,ProductId,Score,Time", |it| format!("{},{},{},{}", it.user, it.item, it.rating, it.seconds)),
            ("user_id:token,item_id:token,rating:float,timestamp:float", |it| {
                format!("{},{},{},{}", it.user, it.item, it.rating, it.seconds)
            }),
            ("user_id,recipe_id,my_rating,made on", |it| {
                format!("{},{},{},{}", it.user, it.item, it.rating, it.date())
            }),
        ],
    );
}

#[test]
fn times_and_types_are_found_in_any_place() {
    assert_all_read_as(
        &typed_counts(),
        &[
            ("", |it| format!("{},{},{},{},{}", it.user, it.event, it.item, it.count, it.seconds)),
            ("", |it| format!("{},{},{},{},{}", it.user, it.date(), it.item, it.event, it.count)),
            ("", |it| format!("{}000,{},{},{},{}", it.seconds, it.user, it.event, it.item, it.count)),
            ("", |it| {
                format!("{},{},{},{},{},{}", it.user, it.item, 9000 + it.item % 3, it.event, it.count, it.seconds)
            }),
            ("event,type,user,item,qty,timestamp", |it| {
                format!("interaction,{},{},{},{},{}", it.event, it.user, it.item, it.count, it.seconds)
            }),
        ],
    );
}

#[test]
fn with_no_header_counts_stay_counts_and_a_category_is_neither() {
    let counts = spelled("user,item,count", |it| format!("{},{},{}", it.user, it.item, it.count));
    assert_all_read_as(
        &counts,
        &[
            ("", |it| format!("{},{},{}", it.user, it.item, it.count)),
            ("", |it| format!("{},{},Band {},{}", it.user, it.item, it.item, it.count)),
            ("0,1,2,3", |it| format!("{},{},Band {},{}", it.user, it.item, it.item, it.count)),
        ],
    );
    assert_all_read_as(
        &spelled("user,item,time", |it| format!("{},{},{}", it.user, it.item, it.seconds)),
        &[
            ("", |it| format!("{},{},{}", it.user, it.item, it.seconds)),
            ("", |it| format!("{},{},{},{}", it.user, ["kauf", "ansicht"][it.number % 2], it.item, it.seconds)),
            ("", |it| format!("{},{},{},{}", it.user, it.item, 9000 + it.item % 3, it.seconds)),
            ("", |it| format!("{},{},48.1{},11.5{},{}", it.user, it.date(), it.item, it.item, it.item)),
        ],
    );
}

#[test]
fn values_that_may_be_counts_or_low_ratings_are_asked_about() {
    let events =
        spelled("", |it| format!("{},{},{}", it.user, it.item, [1, 1, 1, 1, 1, 2, 2, 3, 4, 5][it.number % 10]));
    let workspace = refused_then_trained(&events, &["--values counts"], "--values ratings", &[]);
    assert_eq!(workspace.manifest()["calibration"]["values"], "ratings");
}

#[test]
fn an_item_that_is_shown_and_never_clicked_does_not_lead() {
    for (name, no, yes) in [("click", "0", "1"), ("is_clicked", "false", "true"), ("label", "0.0", "1.0")] {
        let line = |it: Row| format!("{0},{1},{yes}\n{0},999,{no}", it.user, it.item);
        let workspace = Workspace::trained(&spelled(&format!("user,item,{name}"), line), &[]);
        assert_ne!(workspace.recommend(&["--user", "stranger"])[0]["item_id"], 999);
    }
}

#[test]
fn a_column_that_describes_the_item_or_the_user_gets_no_role() {
    assert_all_read_as(
        &pairs(),
        &[("user,item,launched,joined,item_rating,payment_status", |it| {
            let status = ["paid", "refunded"][it.number % 2];
            format!(
                "{},{},2020-01-{},2021-03-{},{},{status}",
                it.user,
                it.item,
                it.item - 490,
                1 + it.user % 28,
                it.item % 5 + 1
            )
        })],
    );
}

#[test]
fn a_header_of_unknown_words_is_no_row() {
    let names = ["ann", "bo", "cy", "di", "ed"];
    let fruit = ["fig", "lime", "pear", "plum", "kiwi", "yuzu"];
    let of_codes = spelled("wer,was", |it| format!("k{},p{}", it.user, it.item));
    let of_words = spelled("wer,was", |it| format!("{},{}", names[it.user % 5], fruit[it.item % 6]));
    for events in [of_codes, of_words] {
        let workspace = refused_then_trained(&events, &[], "--user-column wer --item-column was", QUICK);
        assert_eq!(workspace.manifest()["data"]["rows"], 150);
        let bare = Workspace::trained(events.split_once('\n').unwrap().1, QUICK);
        assert_eq!(Learned::of(&bare), Learned::of(&workspace));
    }
}

#[test]
fn the_hint_for_an_unknown_header_keeps_the_ratings() {
    let events =
        spelled(",u,i,r,t", |it| format!("{},{},{},{},{}", it.number, it.user, it.item, it.rating, it.seconds));
    let workspace = refused_then_trained(&events, &[], "--user-column u --item-column i --value-column r", QUICK);
    assert_eq!(Learned::of(&workspace), Learned::from(ratings(), &[]));
}

#[test]
fn a_hint_names_a_column_only_if_no_other_could_be_meant() {
    let line = |it: Row| format!("{},{},{},a{},9.5,b{}", it.date(), it.event, it.user, it.item, it.number % 9);
    let error = |header| Workspace::new().train(spelled(header, line), &[]).stderr;
    assert_mentions(&error("day,kind,user,what's sold,paid,brand"), &[r"pass --item-column 'what'\''s sold'"]);
    assert!(error("day,kind,user,thing,paid,other").ends_with("name it with --item-column\n"));
}

#[test]
fn shopifys_orders_need_no_flags() {
    let clean = spelled("user,item,count,time", |it| {
        format!("{}@example.com,S{},{},{}", it.user, it.item, it.count, it.seconds)
    });
    assert_all_read_as(
        &clean,
        &[("Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku", |it| {
            let status = if it.number % 5 == 0 { "paid" } else { "" };
            format!("#{0},{0}@example.com,{status},{1},{2},Mug {3},S{3}", it.user, it.date(), it.count, it.item)
        })],
    );
}

#[test]
fn lines_of_many_items_are_named_and_then_read() {
    let lists: Vec<(usize, Vec<String>)> = (1..=30)
        .map(|user| (user, (0..2 + user % 6).map(|at| (500 + (user + 2 * at) % 17).to_string()).collect()))
        .collect();
    let long: String =
        lists.iter().flat_map(|(user, items)| items.iter().map(move |item| format!("{user},{item}\n"))).collect();
    let text = |line: fn(usize, &[String]) -> String| {
        lists.iter().map(|(user, items)| line(*user, items) + "\n").collect::<String>()
    };
    let of_users =
        refused_then_trained(&text(|user, items| format!("{user} {}", items.join(" "))), &[], "--row-per user", QUICK);
    assert_eq!(Learned::of(&of_users), Learned::from(format!("user,item\n{long}"), &[]));
    for (events, flags) in [
        (text(|_, items| items.join(",")), "--row-per basket"),
        (text(|_, items| items.join(",") + &",".repeat(7 - items.len())), "--row-per basket"),
        (text(|_, items| format!("{} {}", items.len(), items.join(" "))), "--row-per counted-basket"),
    ] {
        let manifest = refused_then_trained(&events, &[], flags, QUICK).manifest();
        assert_eq!([&manifest["users"], &manifest["items"], &manifest["pairs"]], [30, 17, long.lines().count()]);
    }
}

#[test]
fn a_row_of_totals_is_no_event() {
    let counts = spelled("user,item,count", |it| format!("{},{},{}", it.user, it.item, it.count));
    let expected = Learned::from(&counts, &[]);
    for total in ["Grand Total,17,\"1,234\"", "Total,17,200", "TOTAL:,17,200\n,,", "Subtotal,3,5\n\nGrand Total,17,200"]
    {
        assert_eq!(Learned::from(format!("{counts}{total}\n"), &[]), expected, "{total}");
    }
    let named_so = Workspace::trained(&counts.replace("\n101,", "\ntotal,"), QUICK);
    assert_eq!(named_so.manifest()["data"]["events"], 150);
}

#[test]
fn a_year_of_two_digits_that_may_come_first_is_asked_about() {
    let dated = |date: fn(usize) -> String| {
        spelled("user,item,date", move |it| format!("{},{},{}", it.user, it.item, date(10 + it.number % 9)))
    };
    let expected = Learned::from(dated(|day| format!("2026-03-{day}")), &[]);
    for events in [dated(|day| format!("26-03-{day}")), dated(|day| format!("26/03/{day} 00:00"))] {
        assert_eq!(Learned::of(&refused_then_trained(&events, &["line 2"], "--date-order ymd", QUICK)), expected);
    }
    assert_eq!(Learned::from(dated(|day| format!("{day}-03-26")), &[]), expected);
}

#[test]
fn a_blank_or_unset_quantity_counts_one() {
    let with_views_of = |views: &'static str| {
        let line = |it: Row| {
            let count = if it.event == "view" { views.into() } else { it.count.to_string() };
            format!("{},{},{count},{}", it.user, it.item, it.event)
        };
        Learned::from(spelled("user,item,quantity,event", line), &[])
    };
    let expected = with_views_of("1");
    ["", "0", "(not set)"].into_iter().for_each(|views| assert_eq!(with_views_of(views), expected, "{views}"));
}

#[test]
fn words_for_nothing_are_no_users_or_items() {
    let words = ["null", "undefined", "None", "nan", "(not set)"];
    let clean = spelled("user,item", |it| format!("u{},i{}", it.user, it.item));
    let strays: String = words.iter().map(|word| format!("{word},i501\nu101,{word}\n")).collect();
    let workspace = Workspace::trained(&format!("{clean}{strays}"), QUICK);
    assert_eq!(Learned::of(&workspace), Learned::from(&clean, &[]));

    let server = workspace.serve();
    for word in words {
        let events = serde_json::json!({"events": [{"user_id": word, "item_id": "i501"}]});
        server.post("/events", &events).fails(422, &["user_id", word]);
        server.post("/users/u101/merge", &serde_json::json!({"from": word})).fails(422, &["from"]);
    }
}

#[test]
fn the_files_of_a_folder_are_all_read_as_the_first_is() {
    let workspace = Workspace::new();
    let lines: Vec<String> =
        rows().map(|it| format!("{},{},{},{}\n", it.user, it.item, it.rating, it.seconds)).collect();
    workspace.write("log/1.csv", lines[..148].concat());
    workspace.write("log/2.csv", lines[148..].concat());
    workspace.run(&[&["train", "log"], QUICK].concat()).succeeds();
    assert_eq!(Learned::of(&workspace), Learned::from(ratings(), &[]));
}
