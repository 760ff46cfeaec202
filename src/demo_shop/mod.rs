//! A made-up shop, whose customers have hobbies and favourite colours.

mod pictures;
pub mod storefront;
pub mod words;

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, bail};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use pictures::COLOURS;

pub const FIRST_USER: usize = 1001;
const FIRST_ITEM: usize = 2001;
const USERS: usize = 2000;
/// 2026-01-01
const START: u64 = 1_767_225_600;
const SECONDS: u64 = 180 * 86_400;

const BRANDS: [&str; 5] = ["Fernleaf", "Northmoor", "Oakhollow", "Pebblebrook", "Wrenfield"];
const STORES: [&str; 3] = ["harbour", "market", "station"];
const SHELVES: [(&str, [(&str, u32); 6]); 8] = [
    ("Kitchen", [("teapot", 24), ("mug", 8), ("frying pan", 35), ("apron", 16), ("mixing bowl", 14), ("knife", 29)]),
    (
        "Garden",
        [("watering can", 18), ("flower pot", 7), ("spade", 27), ("gloves", 9), ("bird house", 22), ("hose", 31)],
    ),
    (
        "Camping",
        [("tent", 140), ("lantern", 26), ("backpack", 68), ("flask", 19), ("compass", 12), ("sleeping bag", 75)],
    ),
    (
        "Toys",
        [("kite", 15), ("robot", 32), ("toy train", 28), ("teddy bear", 18), ("ball", 6), ("building blocks", 25)],
    ),
    (
        "Games",
        [("chess set", 38), ("dice", 5), ("playing cards", 4), ("jigsaw", 14), ("dominoes", 11), ("dartboard", 42)],
    ),
    ("Office", [("notebook", 6), ("pen", 4), ("desk lamp", 39), ("scissors", 8), ("folder", 3), ("clock", 21)]),
    (
        "Cycling",
        [("helmet", 55), ("bike bell", 9), ("water bottle", 10), ("bike lock", 33), ("pump", 20), ("saddle", 46)],
    ),
    ("Clothes", [("wool hat", 17), ("scarf", 23), ("socks", 7), ("T-shirt", 15), ("raincoat", 82), ("boots", 95)]),
];

fn item_id(shelf: usize, product: usize, colour: usize) -> usize {
    FIRST_ITEM + (shelf * SHELVES[0].1.len() + product) * COLOURS.len() + colour
}

pub fn write(events: &Path, catalog: &Path) -> anyhow::Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    std::fs::write(catalog, catalog_text(&mut random, true)?)?;
    std::fs::write(catalog.with_added_extension("columns.json"), words::RECORD)?;
    Ok(std::fs::write(events, events_text(&mut random)?)?)
}

/// The same shop as one would export it, with no embeddings. No file is replaced, since it may be a real export.
pub fn write_exports(folder: &Path) -> anyhow::Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let [catalog, events] = ["items.csv", "events.csv"].map(|name| folder.join(name));
    if let Some(taken) = [&catalog, &events].into_iter().find(|path| path.exists()) {
        bail!("{} exists; name another folder", taken.display());
    }
    let write = |path: &Path, text| {
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    };
    write(&catalog, catalog_text(&mut random, false)?)?;
    write(&events, events_text(&mut random)?)
}

fn catalog_text(random: &mut Xoshiro256PlusPlus, is_enriched: bool) -> anyhow::Result<String> {
    let mut text = "item_id,title,category,colour,brand,price,on_sale,stores".to_owned();
    text += if is_enriched { ",image,embedding\n" } else { "\n" };
    for (shelf, (category, products)) in SHELVES.iter().enumerate() {
        for (product, (name, price)) in products.iter().enumerate() {
            for (at, colour) in COLOURS.iter().enumerate() {
                let id = item_id(shelf, product, at);
                let brand = BRANDS[random.random_range(0..BRANDS.len())];
                let price = price * random.random_range(80..130) / 100;
                let on_sale = random.random_bool(0.2);
                let stores =
                    STORES.iter().enumerate().filter(|(at, _)| !(id + at).is_multiple_of(at + 2)).map(|it| *it.1);
                let stores = Vec::from_iter(stores).join("|");
                let image = pictures::url(name, colour);
                let colour = colour.name;
                write!(text, "{id},{colour} {name},{category},{colour},{brand},{price}.99,{on_sale},{stores}")?;
                if is_enriched {
                    write!(text, ",\"{image}\",\"{:?}\"", words::embed(&format!("{colour} {name} {category}")))?;
                }
                text.push('\n');
            }
        }
    }
    Ok(text)
}

fn events_text(random: &mut Xoshiro256PlusPlus) -> anyhow::Result<String> {
    // The lower of two draws, so that some things sell better than others.
    let skewed =
        |random: &mut Xoshiro256PlusPlus, count| random.random_range(0..count).min(random.random_range(0..count));
    let mut text = "user_id,item_id,event,timestamp\n".to_owned();
    for user in FIRST_USER..FIRST_USER + USERS {
        let hobbies = [random.random_range(0..SHELVES.len()), random.random_range(0..SHELVES.len())];
        let favourite = random.random_range(0..COLOURS.len());
        for _ in 0..6 + skewed(random, 24) {
            let shelf = if random.random_bool(0.88) {
                hobbies[skewed(random, 2)]
            } else {
                random.random_range(0..SHELVES.len())
            };
            let colour = if random.random_bool(0.55) { favourite } else { skewed(random, COLOURS.len()) };
            let item = item_id(shelf, skewed(random, SHELVES[0].1.len()), colour);
            let time = START + random.random_range(0..SECONDS);
            writeln!(text, "{user},{item},view,{time}")?;
            if random.random_bool(if hobbies.contains(&shelf) { 0.35 } else { 0.05 }) {
                writeln!(text, "{user},{item},purchase,{}", time + 300)?;
            }
        }
    }
    Ok(text)
}
