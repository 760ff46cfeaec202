//! A small drawing of each product, as a `data:` URL.

/// A line for each product: its name, then SVG paths on a grid of 48 for the coloured body, the trim and the lines.
const DRAWINGS: &str = include_str!("drawings.txt");

pub struct Colour {
    pub name: &'static str,
    body: &'static str,
    backdrop: &'static str,
}

pub const COLOURS: [Colour; 6] = [
    Colour { name: "Red", body: "ef5d55", backdrop: "fde3df" },
    Colour { name: "Blue", body: "4f94ec", backdrop: "dceafc" },
    Colour { name: "Green", body: "4cb87a", backdrop: "daf2e2" },
    Colour { name: "Yellow", body: "fbc93d", backdrop: "fdf1cb" },
    Colour { name: "Black", body: "4d5260", backdrop: "e2e4ea" },
    Colour { name: "White", body: "fff", backdrop: "e6e0f2" },
];

pub fn url(product: &str, Colour { body, backdrop, .. }: &Colour) -> String {
    let drawing = DRAWINGS.lines().find_map(|line| line.strip_prefix(product)?.strip_prefix('|'));
    let body = format!("#{body}");
    let layers = drawing.expect("every product is drawn").split('|').zip([body.as_str(), "#fff6e3", "none"]);
    let paths: String = layers.map(|(path, fill)| format!("<path fill='{fill}' d='{path}'/>")).collect();
    let picture = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-12 -12 72 72'>\
         <circle cx='24' cy='24' r='33' fill='#{backdrop}'/>\
         <g stroke='#23252e' stroke-width='1.8' stroke-linecap='round' stroke-linejoin='round'>{paths}</g></svg>"
    );
    format!("data:image/svg+xml,{}", picture.replace('#', "%23").replace('<', "%3C").replace('>', "%3E"))
}
