//! Many nights of a shop, played against a plain reference. Histories and lists agree after every step.

use std::collections::{BTreeMap, BTreeSet};

use alsike_tables::time::{self, Millis};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, id, items, number, sorted};
use crate::logs::{QUICK, seeded};

const NIGHTS: usize = 12;
const USERS: usize = 5;
const ITEMS: usize = 12;
const LIVE_TYPES: [(&str, f64); 6] =
    [("view", 1.0), ("cart", 3.0), ("purchase", 5.0), ("refund", -5.0), ("dislike", -3.0), ("impression", 0.0)];
const FIRST_VISITOR: usize = 200;
/// Sold over the counter, and so only ever in the files.
const FILE_TYPE: (&str, f64) = ("counter", 2.0);
const LONG_AGO: Millis = 1_700_000_000_000;

/// How the shop's own export spells events.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    OverlappingWithIds,
    LocalTimes { hours: i64 },
    Dates,
    NoTimes,
}

#[derive(Clone)]
struct Event {
    number: usize,
    user: usize,
    item: usize,
    kind: (&'static str, f64),
    value: u8,
    time: Millis,
    /// Whether the shop's export will hold it.
    is_in_files: bool,
    is_deleted: bool,
}

/// What a version knew.
#[derive(Clone, Default)]
struct Version {
    events: usize,
    hidden: BTreeSet<usize>,
}

#[derive(Clone, Copy)]
enum Stock {
    Said(bool),
    Removed,
}

struct Shop {
    style: Style,
    random: Xoshiro256PlusPlus,
    workspace: Workspace,
    server: Option<Server>,
    events: Vec<Event>,
    deleted: BTreeSet<usize>,
    /// The id of the one visitor who has yet to log in.
    visitor: usize,
    /// The user of each who has.
    owners: BTreeMap<usize, usize>,
    stock: BTreeMap<usize, Stock>,
    versions: BTreeMap<String, Version>,
    exports: Vec<String>,
    steps: Vec<String>,
}

impl Shop {
    fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    fn in_service(&self) -> Version {
        if self.versions.is_empty() { Version::default() } else { self.versions[&self.workspace.current()].clone() }
    }

    fn new_event(&mut self, kind: (&'static str, f64), time: Millis, is_in_files: bool) -> Event {
        let ids: Vec<usize> = (0..USERS).chain([self.visitor; 2]).chain(self.owners.keys().copied().last()).collect();
        let event = Event {
            number: self.events.len(),
            user: ids[self.random.random_range(0..ids.len())],
            // Few items, so that pairs repeat.
            item: self.random.random_range(0..3),
            kind,
            value: self.random.random_range(1..4),
            time,
            is_in_files,
            is_deleted: false,
        };
        self.events.push(event.clone());
        event
    }

    fn post_events(&mut self) {
        let mut batch = Vec::new();
        for _ in 0..self.random.random_range(1..8) {
            let kind = LIVE_TYPES[self.random.random_range(0..LIVE_TYPES.len())];
            let is_in_files = self.random.random_bool(0.6);
            let event = self.new_event(kind, alsike_state::now(), is_in_files);
            let mut sent = json!({"user_id": event.user, "item_id": event.item, "event": kind.0, "value": event.value});
            // With no ids to go by, a row is known only by its type. So all rows of a type are of one value.
            if self.style != Style::OverlappingWithIds {
                self.events[event.number].value = 1;
                sent["value"] = json!(1);
            }
            if self.random.random_bool(0.1) {
                sent["timestamp"] = json!("2037-01-01T00:00:00Z");
            }
            if self.style == Style::OverlappingWithIds || self.random.random_bool(0.5) {
                sent["id"] = json!(format!("e{}", event.number));
                batch.push(sent.clone());
            }
            batch.push(sent);
        }
        self.server().record(json!(batch));
    }

    fn delete_user(&mut self) {
        let user = self.random.random_range(0..USERS);
        // So that no event is in the very millisecond of the deletion.
        std::thread::sleep(std::time::Duration::from_millis(2));
        self.server().delete(&format!("/users/{user}")).ok();
        let visitors = self.owners.extract_if(.., |_, owner| *owner == user).map(|(visitor, _)| visitor);
        let ids: BTreeSet<usize> = visitors.chain([user]).collect();
        self.events.iter_mut().filter(|event| ids.contains(&event.user)).for_each(|event| event.is_deleted = true);
        self.deleted.extend(ids);
        // A visitor's events from before a deletion are not meant to become that user's.
        self.visitor += 1;
        let late = json!([{"user_id": user, "item_id": 1, "timestamp": time::format(alsike_state::now() - 60_000)}]);
        assert_eq!(self.server().record(late)["forgotten"], 1);
    }

    fn log_in(&mut self) {
        let user = self.random.random_range(0..USERS);
        self.server().post(&format!("/users/{user}/merge"), &json!({"from": self.visitor})).ok();
        self.owners.insert(self.visitor, user);
        self.visitor += 1;
    }

    fn change_stock(&mut self) {
        let item = self.random.random_range(0..ITEMS);
        let path = format!("/items/{item}");
        match (self.stock.get(&item), self.random.random_range(0..4)) {
            (Some(Stock::Removed), _) => {
                self.server().send("PUT", &path, &json!({"price": 1})).ok();
                self.stock.remove(&item);
            }
            (_, 0) => _ = self.server().send("PUT", &path, &json!({"price": 2})).ok(),
            (_, 1) => {
                self.server().delete(&path).ok();
                self.stock.insert(item, Stock::Removed);
            }
            (_, choice) => {
                self.server().send("PATCH", &path, &json!({"available": choice == 2})).ok();
                self.stock.insert(item, Stock::Said(choice == 2));
            }
        }
    }

    fn restart(&mut self) {
        #[cfg(unix)]
        if self.random.random_bool(0.5) {
            self.server().signal("TERM");
            self.server.as_mut().unwrap().wait();
        }
        self.server = None;
        self.server = Some(self.workspace.serve());
    }

    fn export(&mut self) {
        let name = format!("live-{}.jsonl", self.exports.len());
        self.workspace.write(&name, self.workspace.run(&["state", "export"]).succeeds().stdout);
        self.exports.push(name);
    }

    fn csv(&self, events: &[Event]) -> String {
        let row = |number: String, user: &str, item: usize, kind: &str, value: u8, at: Millis| {
            let local = |hours: i64| time::format(at + hours * 3_600_000)[..19].replace('T', " ");
            let rest = match self.style {
                Style::OverlappingWithIds => format!(",{},{number}", time::format(at)),
                Style::LocalTimes { hours } => format!(",{}", local(hours)),
                Style::Dates => format!(",{}", &local(0)[..10]),
                Style::NoTimes => String::new(),
            };
            format!("{user},{item},{kind},{value}{rest}\n")
        };
        let header = match self.style {
            Style::OverlappingWithIds => ",timestamp,event_id",
            Style::NoTimes => "",
            _ => ",timestamp",
        };
        let mut text = format!("user_id,item_id,event,quantity{header}\n");
        // Regulars who are never deleted give every item an event, and the files every type.
        for item in 0..ITEMS {
            for (kind, weight) in LIVE_TYPES.iter().chain([&FILE_TYPE]) {
                text +=
                    &row(format!("r{item}{kind}"), if *weight > 0.0 { "99" } else { "98" }, item, kind, 1, LONG_AGO);
            }
        }
        for event in events.iter().filter(|event| event.is_in_files) {
            text += &row(
                format!("e{}", event.number),
                &event.user.to_string(),
                event.item,
                event.kind.0,
                event.value,
                event.time,
            );
        }
        text
    }

    fn train(&mut self) {
        for _ in 0..2 {
            let event = self.new_event(FILE_TYPE, LONG_AGO, true);
            // It is from before any deletion.
            self.events[event.number].is_deleted = self.deleted.contains(&event.user);
        }
        let mut files = vec!["events.csv".to_owned()];
        self.workspace.write("events.csv", self.csv(&self.events));
        if self.style == Style::OverlappingWithIds {
            self.workspace.write("again.csv", self.csv(&self.events[self.events.len() / 2..]));
            files.push("again.csv".into());
        }
        files.extend(self.exports.clone());

        let dropped = self.random.random_range(0..ITEMS);
        let mut hidden: BTreeSet<usize> = (0..ITEMS).filter(|_| self.random.random_bool(0.3)).collect();
        let listed = (0..ITEMS).filter(|&item| item != dropped);
        let rows: String = listed.map(|item| format!("{item},{item},{}\n", !hidden.contains(&item))).collect();
        self.workspace.write("items.csv", format!("item_id,price,available\n{rows}"));
        hidden.remove(&dropped);
        hidden.extend(self.in_service().hidden.get(&dropped));

        let weights =
            LIVE_TYPES.iter().chain([&FILE_TYPE]).map(|(kind, weight)| format!("--event-weight={kind}={weight}"));
        files.extend(weights.chain(["--catalog=items.csv".into()]));
        self.workspace.run(&[&["train"], QUICK, &Vec::from_iter(files.iter().map(String::as_str))].concat()).succeeds();
        self.versions.insert(self.workspace.current(), Version { events: self.events.len(), hidden });
    }

    /// Goes on with a running server now and then, and else with a new one, which is quicker.
    fn follow(&mut self) {
        if self.random.random_bool(0.4) { self.server().follow(&self.workspace) } else { self.restart() }
    }

    fn check(&mut self, step: &str) {
        self.steps.push(step.into());
        let version = self.in_service();
        let is_listed = |item: &usize| match self.stock.get(item) {
            Some(Stock::Said(available)) => *available,
            Some(Stock::Removed) => false,
            None => !version.hidden.contains(item),
        };
        for user in (0..USERS).chain(self.visitor - 1..=self.visitor) {
            let context = format!("user {user}, {:?}, after {:?}", self.style, self.steps);
            let is_own = |event: &&Event| *self.owners.get(&event.user).unwrap_or(&event.user) == user;
            let is_known = |event: &&Event| event.kind != FILE_TYPE || event.number < version.events;
            let events: Vec<&Event> =
                self.events.iter().filter(|it| !it.is_deleted).filter(is_own).filter(is_known).collect();

            let mut expected = BTreeMap::new();
            for event in events.iter().filter(|event| event.kind.1 != 0.0) {
                *expected.entry(event.item.to_string()).or_insert(0.0) += event.kind.1 * f64::from(event.value);
            }
            let reply = self.server().get(&format!("/users/{user}"));
            let known = if reply.status == 404 { json!({"history": [], "events": []}) } else { reply.ok() };
            let total = |pair: &Value| (id(&pair["item_id"]), number(&pair["value"]));
            assert_eq!(BTreeMap::from_iter(array(&known["history"]).iter().map(total)), expected, "{context}");
            let served =
                array(&known["events"]).iter().map(|it| format!("{} {}", id(&it["item_id"]), id(&it["event"])));
            let expected = events.iter().map(|event| format!("{} {}", event.item, event.kind.0));
            assert_eq!(sorted(served.collect()), sorted(expected.collect()), "{context}");

            let is_open = |item: &usize| {
                let mut types = events.iter().filter(|event| event.item == *item).map(|event| event.kind.0);
                !types.clone().any(|name| ["purchase", "refund"].contains(&name))
                    && types.rfind(|name| ["cart", "dislike"].contains(name)) != Some("dislike")
            };
            let expected = (0..ITEMS).filter(is_listed).filter(is_open).map(|item| item.to_string());
            assert_eq!(
                sorted(items(&self.server().list_for(&user.to_string()))),
                sorted(expected.collect()),
                "{context}"
            );
        }
    }

    fn day(&mut self) {
        for _ in 0..6 {
            match self.random.random_range(0..12) {
                0 => {
                    self.delete_user();
                    self.check("deletion");
                }
                1 | 2 => {
                    self.change_stock();
                    self.check("stock");
                }
                3 => {
                    self.restart();
                    self.check("restart");
                }
                4 => self.export(),
                5 | 6 => {
                    self.log_in();
                    self.check("login");
                }
                _ => {
                    self.post_events();
                    self.check("events");
                }
            }
        }
    }

    fn night(&mut self) {
        self.train();
        self.follow();
        self.check("training");
        if self.random.random_bool(0.3) || self.versions.len() == NIGHTS / 2 {
            self.export();
            self.workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
            self.check("prune");
        }
        if self.random.random_bool(0.5) {
            let outcome = self.workspace.models(&["rollback"]);
            let step = if outcome.status.success() { "rollback" } else { "refused rollback" };
            if !outcome.status.success() {
                outcome.fails(&["pruned"]);
            }
            self.follow();
            self.check(step);
        }
    }
}

fn play(style: Style, seed: u64) {
    let mut shop = Shop {
        style,
        random: seeded(seed),
        workspace: Workspace::new(),
        server: None,
        events: Vec::new(),
        deleted: BTreeSet::new(),
        visitor: FIRST_VISITOR,
        owners: BTreeMap::new(),
        stock: BTreeMap::new(),
        versions: BTreeMap::new(),
        exports: Vec::new(),
        steps: Vec::new(),
    };
    shop.train();
    shop.server = Some(shop.workspace.serve());
    shop.post_events();
    for _ in 0..NIGHTS {
        shop.day();
        shop.night();
    }
    for step in ["deletion", "login", "stock", "prune", "rollback"] {
        assert!(shop.steps.iter().any(|done| done == step), "the seed never plays a {step}");
    }
}

#[test]
fn with_overlapping_files_that_carry_ids() {
    play(Style::OverlappingWithIds, 1);
}

#[test]
fn with_local_times_ahead_of_utc() {
    play(Style::LocalTimes { hours: 9 }, 2);
}

#[test]
fn with_local_times_behind_utc() {
    play(Style::LocalTimes { hours: -8 }, 3);
}

#[test]
fn with_dates_alone() {
    play(Style::Dates, 4);
}

#[test]
fn with_no_times() {
    play(Style::NoTimes, 5);
}
