//! What the name of an event type says, by its whole words.

use alsike_engine::event_class::EventClass;
use alsike_engine::ids::Ids;

/// The name of each class, as flags and reports spell it.
pub const CLASS_NAMES: [(&str, EventClass); 7] = [
    ("purchase", EventClass::Purchase),
    ("intent", EventClass::Intent),
    ("view", EventClass::View),
    ("ignored", EventClass::Ignored),
    ("removal", EventClass::Removal),
    ("return", EventClass::Return),
    ("dislike", EventClass::Dislike),
];

const DISLIKES: &str = "dislike downvote thumbsdown thumbdown notinterested uninterested hide hidden block hate report";
const RETURNS: &str = "return refund cancel cancelled cancellation chargeback";
const REMOVALS: &str = "remove removal delete unlike unfavorite unfavourite unfav unsave unshare unwish unfollow \
                        unstar unsubscribe unbookmark removefromcart removefromwishlist";
const PURCHASES: &str =
    "purchase buy bought order preorder transaction checkout sale sold paid conversion rate rating review";
const INTENTS: &str = "intent cart basket bag wishlist watchlist wish fav favorite favourite like love upvote thumbsup thumbup \
                       save star starred subscribe share bookmark follow addtocart addtobasket addtobag addtowishlist atc";
const VIEWS: &str = "view pageview detailview viewitem viewcontent pv click visit browse open tap select detail play \
                     listen watch read";
const IGNORED: &str = "ignore impression skip skipped shown exposure fail failure error decline";
/// Words that leave the meaning of another as it is.
const FILLERS: &str = "item product event user customer content line type action was is a an the of full fully partial \
                       partially complete completion place made make create confirm confirmation success successful \
                       finish done submit submitted request receive issue online store in app web first repeat new \
                       ecommerce one not interested thumb down";

pub fn class_name(class: EventClass) -> &'static str {
    CLASS_NAMES.iter().find(|(_, known)| *known == class).map_or("", |(name, _)| name)
}

/// Whether `word` is one of `known`, perhaps as a plural or in the past.
fn is_among(word: &str, known: &str) -> bool {
    known.split(' ').any(|known| word.strip_prefix(known).is_some_and(|ending| matches!(ending, "" | "s" | "d" | "ed")))
}

fn is_known(word: &str) -> bool {
    let lists =
        [DISLIKES, RETURNS, REMOVALS, PURCHASES, INTENTS, VIEWS, IGNORED, FILLERS, "add to from page begin start"];
    lists.iter().any(|list| is_among(word, list))
}

/// Splits what was run together, as `ordercompleted` is once it is in lower case, if all of it is known words.
fn run_together(text: &str) -> Option<Vec<&str>> {
    let is_word = |word: &str| word.len() > 1 && is_known(word);
    // For each place, the words from there to the end.
    let mut tails: Vec<Option<Vec<&str>>> = vec![None; text.len() + 1];
    tails[text.len()] = Some(Vec::new());
    for start in (0..text.len()).rev() {
        let mut ends = (start + 1..=text.len()).rev().filter(|&end| tails[end].is_some());
        let end = ends.find(|&end| is_word(&text[start..end]));
        tails[start] = end.and_then(|end| Some([&[&text[start..end]], tails[end].as_deref()?].concat()));
    }
    tails.swap_remove(0)
}

fn words_of(name: &str) -> Vec<&str> {
    const LONGEST_RUN: usize = 40;
    let parts = name.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|part| !part.is_empty());
    let split =
        |part| Some(part).filter(|part: &&str| part.len() <= LONGEST_RUN).and_then(run_together).unwrap_or(vec![part]);
    parts.flat_map(split).collect()
}

/// Whether `values` are few, and at least half are nothing but words for events. A `Gold watch` is not.
pub fn are_event_names(values: &Ids) -> bool {
    const MOST_NAMES: usize = 60;
    let is_name = |value: &&str| {
        let name = value.to_lowercase();
        let is_plain = |word: &&str| is_known(word) || is_among(word, "list step up");
        !name.contains(|letter: char| letter.is_ascii_digit())
            && class_of(&name).is_some()
            && words_of(&name).iter().all(is_plain)
    };
    (1..=MOST_NAMES).contains(&values.len()) && 2 * values.iter().filter(is_name).count() >= values.len()
}

/// `name` is in lower case. `None` if its words do not say.
pub fn class_of(name: &str) -> Option<EventClass> {
    let words = words_of(name);
    let has = |known| words.iter().any(|word| is_among(word, known));
    // `sort_order` is no order, and `return_visit` no return.
    let has_only = |lists: &[&str]| words.iter().all(|word| lists.iter().any(|list| is_among(word, list)));
    Some(match () {
        _ if has(IGNORED) || has("list") && has("view") => EventClass::Ignored,
        _ if has("checkout") && has("begin start initiate") => EventClass::Intent,
        _ if has(REMOVALS) && (has(INTENTS) || has_only(&[REMOVALS, FILLERS])) => EventClass::Removal,
        _ if has("thumb") && has("down") || has("not") && has("interested") => EventClass::Dislike,
        _ if has("dislike") || has(DISLIKES) && has_only(&[DISLIKES, FILLERS]) => EventClass::Dislike,
        _ if has(INTENTS) && has("add") || has("thumb") && has("up") => EventClass::Intent,
        // Segment's name for adding to the cart.
        _ if has("add") && has("product item") && has_only(&["add product item"]) => EventClass::Intent,
        _ if has(VIEWS) => EventClass::View,
        _ if has(RETURNS) && has_only(&[RETURNS, PURCHASES, FILLERS]) => EventClass::Return,
        _ if has("purchase") || has(PURCHASES) && has_only(&[PURCHASES, FILLERS]) => EventClass::Purchase,
        _ if has(INTENTS) => EventClass::Intent,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_decide() {
        let cases = [
            (
                Some(EventClass::Purchase),
                "purchase,order completed,ordercompleted,buy,transaction,rated,in_app_purchase",
            ),
            (Some(EventClass::Intent), "add_to_cart,addtocart,product added to wishlist,like,begin_checkout,thumbs_up"),
            (Some(EventClass::Intent), "product added,star,subscribe"),
            (Some(EventClass::View), "view,return_visit,checkout step viewed,view_cart,productviewed,click,pv"),
            (Some(EventClass::Ignored), "impression,skip,skipped,view_item_list,purchase_failed,payment declined"),
            (
                Some(EventClass::Removal),
                "delete_from_cart,remove_from_cart,unfavorite,product removed,unstar,unsubscribe",
            ),
            (Some(EventClass::Return), "return,refund,order refunded,order_cancelled"),
            (
                Some(EventClass::Dislike),
                "thumb_down,thumbsdown,not interested,not_interested,hide,blocked,dislike,report",
            ),
            (None, "sort_order,border,unlikely,cartoon,hide_banner,return_policy,événement,"),
        ];
        for (class, names) in cases {
            names.split(',').for_each(|name| assert_eq!(class_of(name), class, "{name}"));
        }
    }

    /// A history names a type that its model does not list by the class.
    #[test]
    fn a_class_is_found_by_its_own_name() {
        CLASS_NAMES.into_iter().for_each(|(name, class)| assert_eq!(class_of(name), Some(class), "{name}"));
    }
}
