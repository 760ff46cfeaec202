//! The usual names of columns.

use crate::error::{Error, Result};

/// Names in lower case with nothing but letters and digits. A later tier counts only if no earlier one matches.
pub type Tiers = &'static [&'static str];

pub const USER: Tiers = &[
    "userid customerid visitorid clientid memberid accountid shopperid buyerid reviewerid personid profileid uid \
     custid userno customerno customernumber userkey customerkey",
    "user customer visitor client member username userpseudoid",
    "sessionid session",
];
pub const ITEM: Tiers = &[
    "itemid productid movieid sku stockcode articleid contentid songid trackid artistid bookid videoid gameid \
     businessid venueid asin isbn iid itemno itemcode productcode skuid itemkey productkey",
    "item product movie song track artist book video game",
];
pub const RATING: &str = "rating ratings stars starrating bookrating userrating overall";
pub const VALUE: Tiers = &[
    "rating ratings stars starrating bookrating userrating overall count counts quantity qty plays playcount \
     listencount value",
    "weight score strength clicks views purchases units",
];
pub const TIME: Tiers = &[
    "timestamp invoicedate eventtime eventtimestamp datetime ts unixtime unixreviewtime",
    "date orderdate purchasedate eventdate transactiondate createdat occurredat purchasedat ratedat viewedat tdat",
    "time",
];
pub const EVENT: Tiers = &[
    "event eventtype eventname action actiontype behavior behaviour behaviortype interaction interactiontype feedbacktype",
];

/// The types that RecBole and others put after a name.
const TYPES: [&str; 9] = ["token", "token_seq", "float", "float_seq", "int", "long", "double", "string", "bool"];

/// `user_id` for `user_id:token`.
pub fn untyped(name: &str) -> &str {
    name.rsplit_once(':').filter(|(_, kind)| TYPES.contains(kind)).map_or(name, |(name, _)| name)
}

pub fn normalized(name: &str) -> String {
    untyped(name).chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_among(name: &str, known: &str) -> bool {
    let name = normalized(name);
    known.split(' ').any(|known| known == name)
}

/// Whether `name` ends in one of `words`, as `unit_price`, `UnitPrice` and `Price (EUR)` do in `price`.
pub fn ends_in(name: &str, words: &str) -> bool {
    let name = normalized(name.split(['(', '[']).next().unwrap_or(name));
    words.split(' ').any(|word| name.ends_with(word))
}

/// The columns that the first tier with any match names.
pub fn matching(columns: &[String], tiers: &[&str]) -> Vec<usize> {
    let matches = |tier: &&str| (0..columns.len()).filter(|&at| is_among(&columns[at], tier)).collect::<Vec<_>>();
    tiers.iter().map(matches).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The column that a flag names: exactly, loosely, or by its number from 1.
pub fn named(columns: &[String], name: &str) -> Option<usize> {
    (columns.iter().position(|column| column == name))
        .or_else(|| columns.iter().position(|column| normalized(column) == normalized(name) && !column.is_empty()))
        .or_else(|| name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < columns.len()))
}

pub fn check_distinct(file: &str, columns: &[String]) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match columns.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::table(file, format!("has two columns called {name}; rename one"))),
        None => Ok(()),
    }
}

/// Every name of `roles`, and `extra`: the words by which a header row is recognised.
pub fn header_words<'a>(roles: &[Tiers], extra: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let usual = roles.iter().flat_map(|tiers| tiers.iter()).flat_map(|tier| tier.split(' '));
    let given = extra.into_iter().filter(|name| name.parse::<usize>().is_err());
    usual.map(String::from).chain(given.map(normalized)).collect()
}
