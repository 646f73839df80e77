//! One drawing of a part: its HTML, sanitised and parsed.
//!
//! The part's selectors are matched in this tree, which holds no other part's nodes.

use std::collections::{HashMap, HashSet};

use scraper::{ElementRef, Html, Selector};

use crate::failure::Limit;

// Parsing and matching can take the square of these four.
const MOST_TAGS: usize = 4096;
const DEEPEST_NESTING: usize = 64;
const LONGEST_SELECTOR: usize = 256;
const MOST_BRACKETS: usize = 3;

/// The tags that are kept. None can run script, load anything, or leave the part's box. `form` is left
/// out because a form's fields could stand in for its methods in the page's own script.
const TAGS: &str = "abbr article aside b blockquote br button caption code col colgroup dd del details div dl dt em fieldset figcaption figure \
    footer h1 h2 h3 h4 h5 h6 header hr i input ins kbd label legend li main mark meter nav ol optgroup option output p pre progress q s \
    samp section select small span strong sub summary sup table tbody td textarea tfoot th thead time tr u ul var a";
/// The attributes that are kept, beside those that start with `data-` or `aria-`.
const ATTRIBUTES: &str = "checked class colspan dir disabled for hidden id label lang max maxlength min multiple name open placeholder readonly \
    required role rows rowspan selected size start step style tabindex title type value";
/// The types of `input` that a browser would fill in with what it has stored, or open the user's files for.
const PRIVATE_INPUT_TYPES: [&str; 3] = ["password", "file", "image"];

/// Sanitised HTML, as text and as a tree.
pub(crate) struct Drawing {
    pub(crate) html: String,
    tree: Html,
}

impl Drawing {
    /// Sanitises what a part has drawn.
    pub(crate) fn new(markup: &str) -> Result<Self, Limit> {
        Limit::check_count(markup.matches('<').count(), MOST_TAGS, "tags")?;
        let html = sanitise(markup);
        // Sanitising adds the end tags that were left out, and a parser's repairs can add far more.
        Limit::check_count(html.matches('<').count(), 2 * MOST_TAGS, "tags")?;

        let drawing = Self { tree: Html::parse_fragment(&html), html };
        Limit::check_count(drawing.depth(), DEEPEST_NESTING, "levels of nesting")?;
        Ok(drawing)
    }

    /// The elements in document order, without the root that the parser adds.
    pub(crate) fn elements(&self) -> impl Iterator<Item = ElementRef<'_>> {
        self.tree.root_element().descendent_elements().skip(1)
    }

    fn depth(&self) -> usize {
        let depths = self.elements().map(|element| element.ancestors().count() - 1);
        depths.max().unwrap_or(0)
    }
}

fn sanitise(markup: &str) -> String {
    ammonia::Builder::empty()
        .tags(TAGS.split_whitespace().collect())
        .tag_attributes(HashMap::new())
        .generic_attributes(ATTRIBUTES.split_whitespace().collect())
        .generic_attribute_prefixes(HashSet::from(["data-", "aria-"]))
        .attribute_filter(|_element, name, value| {
            let is_private = name == "type"
                && PRIVATE_INPUT_TYPES.iter().any(|kind| value.eq_ignore_ascii_case(kind));
            if is_private { None } else { Some(value.into()) }
        })
        .link_rel(None)
        .clean(markup)
        .to_string()
}

/// Parses a selector of bounded cost. The error is a message for the part.
pub(crate) fn parse_selector(text: &str) -> Result<Selector, String> {
    if text.len() > LONGEST_SELECTOR || text.matches('(').count() > MOST_BRACKETS {
        return Err(format!(
            "a selector may have {LONGEST_SELECTOR} bytes and {MOST_BRACKETS} pairs of brackets"
        ));
    }
    Selector::parse(text).map_err(|_| format!("`{text}` is not a selector that can be matched"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_could_run_or_load_is_left() {
        for (markup, expected) in [
            (
                "<b onclick=x() class=a data-n=1>hi</b><script>x()</script>",
                r#"<b class="a" data-n="1">hi</b>"#,
            ),
            (
                "<a href=/x>a</a><img src=/x><iframe src=/x></iframe><link href=/x><style>*{}</style>",
                "<a>a</a>",
            ),
            (
                "<form action=/x><input type=IMAGE src=/x><button formaction=/x popovertarget=p>",
                "<input><button></button>",
            ),
            ("<svg><a href=/x></a></svg><meta http-equiv=refresh><base href=/x>", ""),
        ] {
            assert_eq!(Drawing::new(markup).unwrap().html, expected);
        }
        assert_eq!(
            Drawing::new(&"<div>".repeat(65)).err(),
            Some(Limit::Count(DEEPEST_NESTING, "levels of nesting"))
        );
    }
}
