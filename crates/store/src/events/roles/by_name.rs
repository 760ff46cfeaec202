//! Roles by the names of columns, nested ones included.

use alsike_tables::error::Result;
use alsike_tables::names::{self, Tiers};
use alsike_tables::shell::flag;
use alsike_tables::table::NestedPath;

use super::{BASKET, EVENT, Finder, ITEM, ORDER, ROLE_NAMES, TELLING, TIME, USER, USUAL_NAMES, VALUE};

/// Names that count where no usual one does. Some could be a cell's value, so they do not mark a header.
pub(super) const OTHER_NAMES: [Tiers; TELLING] = [
    &[
        "householdid subscriberid contactid playerid listenerid readerid studentid",
        "email customeremail useremail billingemail buyeremail emailbilling emailaddress",
        "anonymousid distinctid fullvisitorid domainuserid deviceid cookieid",
        "cliente idcliente clienteid usuario idusuario kunde kundennummer kundennr kundenid utilisateur utente klant",
    ],
    &[
        "lineitemsku variantsku productsku itemsku variantid parentasin aid",
        "producto idproducto productoid produto artikel artikelnummer artikelnr produkt produit prodotto articulo",
        "lineitemname productname itemname producttitle",
    ],
    &[
        "lineitemquantity itemquantity productquantity productqty orderquantity quantityordered qtyordered quantityrefund \
       cantidad menge anzahl quantité quantidade quantità aantal",
    ],
    &[],
    &[],
];
/// Arrays whose members are what an event is about.
const ITEM_ARRAYS: &str = "items products lineitems contents";

/// The place of the first of `tiers`' names that a path has: as its last key, or with the key before, as `items.id`.
fn rank(path: &NestedPath, tiers: &[&str]) -> Option<usize> {
    let steps: Vec<String> = path.steps().into_iter().map(names::normalized).collect();
    let singular = |name: &str| name.strip_suffix('s').unwrap_or(name).to_owned();
    let spellings = match &steps[..] {
        [.., last] if path.array_at == Some(path.keys.len()) => vec![singular(last)],
        [.., parent, last] => vec![last.clone(), singular(parent) + last],
        _ => Vec::new(),
    };
    tiers.iter().flat_map(|tier| tier.split(' ')).position(|name| spellings.iter().any(|own| own == name))
}

/// The steps of a path without the key of its array, where a row with no such array has its one member.
fn beside_array(path: &NestedPath) -> Option<Vec<&str>> {
    let mut steps = path.steps();
    names::is_among(steps.remove(path.array_at?), ITEM_ARRAYS).then_some(steps)
}

impl Finder<'_> {
    pub(super) fn find_by_name(&mut self) -> Result<()> {
        for (role, usual) in USUAL_NAMES.into_iter().enumerate() {
            if !self.lacks(role) || role == ORDER && self.found[TIME].is_some() {
                continue;
            }
            // A session stands for the user only if nothing nested names them.
            let (firm, last) = usual.split_at(usual.len() - usize::from(role == USER));
            let other = OTHER_NAMES.get(role).copied().unwrap_or_default();
            let mut found = if role == VALUE { self.value_beside_item() } else { None };
            for tiers in [firm, last, other] {
                if found.is_none() {
                    found = self.flat(role, tiers)?.or_else(|| self.nested(role, tiers));
                }
            }
            self.found[role] = found;
        }
        Ok(())
    }

    fn flat(&self, role: usize, tiers: &[&str]) -> Result<Option<usize>> {
        let columns = &self.table.names[..self.table.flat_columns()];
        // A folder such as `date=2026-03-04` says less than the file's own column.
        let matches = Some(names::matching(&columns[..self.table.own_columns()], tiers))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| names::matching(columns, tiers));
        let opened = |column: usize| match self.sample.of(column).is_nested() && self.holds_paths(column) {
            true => self.value_inside(column, role),
            false => Some(column),
        };
        let mut matches: Vec<usize> =
            matches.into_iter().filter_map(opened).filter(|&column| !self.found.contains(&Some(column))).collect();
        // A log can do without an order and baskets, so several candidates are no reason to stop.
        if matches.len() < 2 || role >= ORDER {
            return Ok(matches.first().copied());
        }
        let all = matches.iter().map(|&column| self.name(column)).collect::<Vec<_>>().join(", ");
        matches.retain(|&column| self.may_hold(role, column));
        if let [only] = matches[..] {
            return Ok(Some(only));
        }
        let role = ROLE_NAMES[role];
        let place = |column| {
            tiers.iter().flat_map(|tier| tier.split(' ')).position(|it| names::is_among(self.name(column), it))
        };
        let best = matches.into_iter().min_by_key(|&column| (!self.sample.of(column).is_full(), place(column)));
        let name = format!("{role}-column");
        let choice = best.map_or(format!("--{name}"), |column| flag(&name, self.name(column)));
        Err(self.fail(format!("has several {role} columns ({all}); choose with {choice}")))
    }

    fn may_hold(&self, role: usize, column: usize) -> bool {
        let profile = self.sample.of(column);
        match role {
            VALUE => profile.has_numbers(),
            TIME => profile.has_dates() || profile.has_epochs(),
            EVENT => profile.has_event_names(),
            _ => !profile.is_blank(),
        }
    }

    fn paths(&self) -> impl Iterator<Item = (usize, &NestedPath)> {
        self.spare().filter_map(|column| Some((column, self.table.path(column)?)))
    }

    fn holds_paths(&self, column: usize) -> bool {
        self.table.paths().iter().any(|path| path.column == self.name(column))
    }

    /// What is meant by a column of objects or lists: its only value, its `id`, or the value that is named for `role`.
    pub(super) fn value_inside(&self, column: usize, role: usize) -> Option<usize> {
        let inside: Vec<_> = self.paths().filter(|(_, path)| path.column == self.name(column)).collect();
        let tiers = [USUAL_NAMES[role], if role <= ITEM { &["id"] } else { &[] }].concat();
        match inside[..] {
            _ if !self.sample.of(column).is_nested() => None,
            [(only, _)] => Some(only),
            _ => inside
                .iter()
                .filter_map(|&(at, path)| Some((rank(path, &tiers)?, path.keys.len(), at)))
                .min()
                .map(|it| it.2),
        }
    }

    fn nested(&self, role: usize, tiers: &[&str]) -> Option<usize> {
        let ids = || [USER, ITEM].into_iter().filter_map(|role| self.table.path(self.found[role]?));
        let array = ids().find_map(NestedPath::array);
        let is_within_reach = |path: &NestedPath| match role {
            USER | ITEM => array.is_none() || path.array().is_none() || path.array() == array,
            // Where the ids are not nested, a nested time or type is more likely that of something else.
            TIME | EVENT | BASKET => ids().next().is_some() && (path.array().is_none() || path.array() == array),
            _ => false,
        };
        let ranked = self.paths().filter(|(_, path)| is_within_reach(path));
        let ranked = ranked.filter_map(|(at, path)| Some((rank(path, tiers)?, path.keys.len(), at)));
        let (.., best) = ranked.filter(|&(.., at)| !matches!(role, TIME | EVENT) || self.may_hold(role, at)).min()?;
        let steps = self.table.path(best)?.steps();
        // A path through the array reads both.
        let wider = self.paths().find(|(_, path)| role == ITEM && beside_array(path).as_ref() == Some(&steps));
        Some(wider.map_or(best, |(at, _)| at))
    }

    /// A nested item's own quantity or rating. A `value` there is usually money.
    fn value_beside_item(&self) -> Option<usize> {
        let item = self.table.path(self.found[ITEM]?)?;
        let is_value = |&(at, path): &(usize, &NestedPath)| {
            let key = path.keys.last().map_or("", String::as_str);
            let is_rating = names::is_among(key, names::RATING);
            is_rating && self.sample.of(at).is_full() || names::is_among(key, "quantity qty count")
        };
        let parent = |steps: Vec<&str>| steps[..steps.len().saturating_sub(1)].join(".");
        [Some(item.steps()), beside_array(item)].into_iter().flatten().map(parent).find_map(|home| {
            self.paths().filter(is_value).find(|(_, path)| parent(path.steps()) == home).map(|(at, _)| at)
        })
    }
}
