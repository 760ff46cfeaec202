//! Random rules, and what they should do to a list.

use alsike_engine::catalog::Value;
use alsike_engine::filter::{FilterText, Scalar};
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_engine::recommender::{Boost, ListOptions, Pin};
use alsike_engine::top::Scored;
use rand::RngExt;

use crate::filters::{Condition, condition, read_date, test};
use crate::world::{BRANDS, Random, TAGS, pick};

/// Options, with what their conditions say of each item.
pub struct Asked {
    pub options: ListOptions,
    pub passes: Vec<bool>,
    pub factors: Vec<f32>,
}

/// What a request gives to the placeholders of its conditions.
struct Values {
    limit: Option<f64>,
    brand: &'static str,
    tags: Vec<&'static str>,
    item: Item,
}

fn bound_test(random: &mut Random, model: &Model, values: &Values) -> Condition {
    let get = |field: &str, row: usize| model.catalog.as_ref().unwrap().field(field).unwrap().column.get(row);
    let price = |row| if let Value::Number(price) = get("price", row) { Some(price) } else { None };
    let brand = |row| if let Value::Text(brand) = get("brand", row) { Some(brand) } else { None };
    let date = |row| if let Value::Date(date) = get("date", row) { Some(date) } else { None };
    let tags = |row| if let Value::List(tags) = get("tags", row) { tags } else { Vec::new() };
    let each =
        |sql: &str, holds: &dyn Fn(usize) -> Option<bool>| (sql.into(), (0..model.items.len()).map(holds).collect());
    let own = values.item.row();
    match random.random_range(0..12) {
        0 => each("price < :limit", &|row| Some(price(row)? < values.limit?)),
        1 => each(":limit IS NULL OR :limit <= price", &|row| {
            values.limit.map_or(Some(true), |it| Some(it <= price(row)?))
        }),
        2 => each("brand = :brand", &|row| Some(brand(row)? == values.brand)),
        3 => each("tags IN :tags", &|row| Some(tags(row).iter().any(|tag| values.tags.contains(tag)))),
        4 => each("'eco' NOT IN :tags", &|_| (!values.tags.is_empty()).then(|| !values.tags.contains(&"eco"))),
        5 => each("brand <> item.brand", &|row| Some(brand(row)? != brand(own)?)),
        6 => each("price <= item.price * 1.5 + 1", &|row| Some(price(row)? <= price(own)? * 1.5 + 1.0)),
        7 => each("item.price > 20", &|_| Some(price(own)? > 20.0)),
        8 => each("date > item.date", &|row| Some(date(row)? > date(own)?)),
        9 => each("item_id <> item.item_id", &|row| Some(row != own)),
        10 => each("tags = item.tags", &|row| {
            (!tags(own).is_empty()).then(|| tags(row).iter().any(|it| tags(own).contains(it)))
        }),
        _ => each("brand LIKE :brand", &|row| Some(brand(row)? == values.brand)),
    }
}

/// Adds a filter, boosts and pins to `options`, each some of the time.
pub fn with_rules(random: &mut Random, model: &Model, mut options: ListOptions) -> Asked {
    let any_item = |random: &mut Random| Item(random.random_range(0..model.items.len() as u32));
    let values = Values {
        limit: pick(random, &[None, Some(3.0), Some(20.5)]),
        // The last would end the condition, if it were ever read as SQL.
        brand: pick(random, &[BRANDS[0], BRANDS[2], "x' OR TRUE --"]),
        tags: TAGS.into_iter().filter(|_| random.random_bool(0.4)).collect(),
        item: any_item(random),
    };
    let texts = |texts: &[&str]| Some(texts.iter().map(|&text| Scalar::Text(text.into())).collect());
    options.params.insert("limit".into(), values.limit.and_then(|limit| texts(&[&limit.to_string()])));
    options.params.insert("brand".into(), texts(&[values.brand]));
    options.params.insert("tags".into(), texts(&values.tags));
    options.asked_items = Some(vec![values.item]);

    let any_test = |random: &mut Random| {
        let (sql, verdicts) =
            if random.random_bool(0.5) { test(random, model) } else { bound_test(random, model, &values) };
        (format!("({sql})"), verdicts)
    };
    let any_condition = |random: &mut Random, depth| {
        let (sql, verdicts) = condition(random, &any_test, depth);
        (FilterText { sql, read_date }, Vec::from_iter(verdicts.into_iter().map(|verdict| verdict == Some(true))))
    };
    let mut passes = vec![true; model.items.len()];
    if random.random_bool(0.5) {
        let (filter, verdicts) = any_condition(random, 2);
        options.filter = Some(filter);
        passes = verdicts;
    }
    let mut factors = vec![1.0; model.items.len()];
    for _ in 0..pick(random, &[0, 0, 1, 3]) {
        let (when, verdicts) = any_condition(random, 1);
        let by = pick(random, &[0.0, 0.1, 0.9, 1.2, 3.0, 1000.0]);
        factors.iter_mut().zip(verdicts).filter(|(_, holds)| *holds).for_each(|(factor, _)| *factor *= by);
        options.boosts.push(Boost { when, by });
    }
    for _ in 0..pick(random, &[0, 0, 1, 4]) {
        options.pins.push(Pin { item: any_item(random), position: pick(random, &[1, 2, 2, 9, 12, 60]) });
    }
    Asked { options, passes, factors }
}

impl Asked {
    pub fn boosted(&self, Scored { item, score }: Scored) -> Scored {
        let factor = self.factors[item.row()];
        Scored { item, score: if score < 0.0 { score / factor.max(1e-12) } else { score * factor } }
    }

    /// The pins that hold, by position.
    pub fn pins(&self, allows: impl Fn(Item) -> bool) -> Vec<Pin> {
        let mut asked = self.options.pins.clone();
        asked.sort_by_key(|pin| pin.position);
        let mut pins = Vec::<Pin>::new();
        for pin in asked {
            if allows(pin.item) && pins.iter().all(|earlier| earlier.item != pin.item) {
                pins.push(pin);
            }
        }
        pins
    }
}

/// Fills one place after another, with a pin if one is due and otherwise with the next of the `others`.
pub fn merged(pins: &[Pin], others: &[Scored], score: impl Fn(Item) -> Scored) -> Vec<Scored> {
    let mut pins = pins.iter().peekable();
    let mut others = others.iter().copied().peekable();
    let next = |position: usize| match pins.next_if(|pin| pin.position <= position || others.peek().is_none()) {
        Some(pin) => Some(score(pin.item)),
        None => others.next(),
    };
    (1..).map_while(next).collect()
}
