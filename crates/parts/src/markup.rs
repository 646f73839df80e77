//! Parses HTML as a browser does, with html5gum's tokenizer and html5ever's tree builder.
//!
//! html5ever's own tokenizer must stay unused. Its table of entities is 57 pages of pointers, which
//! every start of hardpan would have to relocate.

use html5ever::interface::{TreeSink, create_element};
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};
use html5gum::{DefaultEmitter, StartTag, State, Tokenizer};
use scraper::{Html, HtmlTreeSink};

/// The tree builder uses a token's line only in its error messages, which are dropped.
const ANY_LINE: u64 = 1;

/// Parses `markup` as the content of a page's body.
pub(crate) fn parse_fragment(markup: &str) -> Html {
    let sink = HtmlTreeSink::new(Html::new_fragment());
    let body = QualName::new(None, ns!(html), local_name!("body"));
    let body = create_element(&sink, body, Vec::new());
    let builder = TreeBuilder::new_for_fragment(sink, body, None, TreeBuilderOpts::default());

    let markup = markup.strip_prefix('\u{feff}').unwrap_or(markup);
    let mut tokenizer = Tokenizer::new_with_emitter(markup, DefaultEmitter::new_with_span());
    while let Some(Ok(token)) = tokenizer.next() {
        let Some(token) = convert(token) else { continue };
        // After a tag such as `textarea`, a `<` is only text.
        match builder.process_token(token, ANY_LINE) {
            TokenSinkResult::Plaintext => tokenizer.set_state(State::PlainText),
            TokenSinkResult::RawData(RawKind::Rcdata) => tokenizer.set_state(State::RcData),
            TokenSinkResult::RawData(RawKind::Rawtext) => tokenizer.set_state(State::RawText),
            TokenSinkResult::RawData(_script) => tokenizer.set_state(State::ScriptData),
            _ => {}
        }
    }
    let _nothing_follows = builder.process_token(Token::EOFToken, ANY_LINE);
    builder.end();
    builder.sink.finish()
}

fn convert(token: html5gum::Token<usize>) -> Option<Token> {
    use html5gum::Token::{Comment, Doctype, EndTag, Error, ProcessingInstruction, StartTag};

    match token {
        StartTag(start) => Some(Token::TagToken(start_tag(start))),
        EndTag(end) => Some(Token::TagToken(tag(TagKind::EndTag, &end.name))),
        html5gum::Token::String(mut text) => {
            // A browser drops these from a body's text.
            text.retain(|&byte| byte != 0);
            Some(Token::CharacterTokens(tendril(&text)))
        }
        // Nothing reads what these say.
        Comment(_) | Doctype(_) | ProcessingInstruction(_) => {
            Some(Token::CommentToken(StrTendril::new()))
        }
        Error(_) => None,
    }
}

fn start_tag(start: StartTag<usize>) -> Tag {
    let mut attributes = Vec::from_iter(start.attributes);
    // The tokenizer has sorted them by name.
    attributes.sort_by_key(|(_, value)| value.span.start);
    let attributes = attributes.iter().map(|(name, value)| Attribute {
        name: QualName::new(None, ns!(), local_name(name)),
        value: tendril(value),
    });
    Tag {
        self_closing: start.self_closing,
        attrs: attributes.collect(),
        ..tag(TagKind::StartTag, &start.name)
    }
}

fn tag(kind: TagKind, name: &[u8]) -> Tag {
    Tag {
        kind,
        name: local_name(name),
        self_closing: false,
        attrs: Vec::new(),
        had_duplicate_attributes: false,
    }
}

fn local_name(bytes: &[u8]) -> LocalName {
    String::from_utf8_lossy(bytes).into()
}

fn tendril(bytes: &[u8]) -> StrTendril {
    StrTendril::from_slice(&String::from_utf8_lossy(bytes))
}
