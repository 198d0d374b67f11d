//! The expansion of `select!`.
//!
//! The futures are pinned in one tuple, and `Select` in the `tendu` crate decides which to poll.
//! Only what depends on the branches is generated: a closure that polls one of them and checks
//! its pattern, and the `match` that runs a handler after all the futures are dropped. Every
//! generated type is flat, so that a long `select!` brings no crate nearer its recursion limit.
//!
//! A branch that `#[cfg]` leaves out keeps its index, as a disabled future of no size.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, Index, Pat, Result, Token, token};

syn::custom_keyword!(biased);

pub(crate) struct Select {
    /// The `$crate` of the `macro_rules!` macro that users call.
    tendu: TokenTree,
    biased: bool,
    branches: Vec<Branch>,
    otherwise: Option<TokenStream>,
}

struct Branch {
    /// The condition of a `#[cfg(..)]`.
    cfg: Option<TokenStream>,
    pattern: Pat,
    future: TokenStream,
    guard: Option<TokenStream>,
    handler: TokenStream,
}

impl Parse for Select {
    fn parse(input: ParseStream) -> Result<Self> {
        let tendu = input.parse()?;
        input.parse::<Token![;]>()?;
        let is_biased = input.peek(biased) && input.peek2(Token![;]);
        if is_biased {
            input.parse::<biased>()?;
            input.parse::<Token![;]>()?;
        }
        let mut branches = Vec::new();
        while !input.is_empty() && !input.peek(Token![else]) {
            branches.push(input.parse()?);
        }
        let mut otherwise = None;
        if input.parse::<Option<Token![else]>>()?.is_some() {
            input.parse::<Token![=>]>()?;
            otherwise = Some(handler(input)?);
            if !input.is_empty() {
                return Err(input.error("`else` must be the last branch"));
            }
        } else if branches.is_empty() {
            let message = "`select!` needs a branch, as in `pattern = future => handler`";
            return Err(Error::new(Span::call_site(), message));
        }
        Ok(Select {
            tendu,
            biased: is_biased,
            branches,
            otherwise,
        })
    }
}

impl Parse for Branch {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut cfg = None;
        for attribute in Attribute::parse_outer(input)? {
            if cfg.is_some() || !attribute.path().is_ident("cfg") {
                let message = "a branch takes one `#[cfg(..)]`, and no other attribute";
                return Err(Error::new_spanned(attribute, message));
            }
            cfg = Some(attribute.meta.require_list()?.tokens.clone());
        }
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        if !input.peek(Token![=]) || input.peek(Token![=>]) {
            let message = "expected `=` after this pattern, as in `pattern = future => handler`";
            return Err(Error::new_spanned(pattern, message));
        }
        input.parse::<Token![=]>()?;
        let future = expression(input, "a future")?;
        let mut guard = None;
        if input.parse::<Option<Token![,]>>()?.is_some() {
            input.parse::<Token![if]>()?;
            guard = Some(expression(input, "a condition")?);
        }
        input.parse::<Token![=>]>()?;
        Ok(Branch {
            cfg,
            pattern,
            future,
            guard,
            handler: handler(input)?,
        })
    }
}

/// The tokens up to `=>` or `, if`, neither of which an expression has outside brackets. They are
/// left for the compiler to parse, which is faster at it and gives better errors.
fn expression(input: ParseStream, what: &str) -> Result<TokenStream> {
    let mut tokens = Vec::<TokenTree>::new();
    while !(input.peek(Token![=>]) || input.peek(Token![,]) && input.peek2(Token![if])) {
        if input.is_empty() {
            let place = tokens.first().map_or(input.span(), TokenTree::span);
            let message = format!("expected {what}, and then `=>` and a handler");
            return Err(Error::new(place, message));
        }
        tokens.push(input.parse()?);
    }
    if tokens.is_empty() {
        return Err(input.error(format_args!("expected {what}")));
    }
    Ok(TokenStream::from_iter(tokens))
}

/// A handler and its comma, which a block and the last branch may leave out.
fn handler(input: ParseStream) -> Result<TokenStream> {
    let is_block = input.peek(token::Brace);
    let handler = if is_block {
        input.parse::<TokenTree>()?.into()
    } else {
        input.parse::<Expr>()?.into_token_stream()
    };
    if input.parse::<Option<Token![,]>>()?.is_none() && !is_block && !input.is_empty() {
        let message = "expected `,` after this handler";
        return Err(Error::new_spanned(handler, message));
    }
    Ok(handler)
}

impl Select {
    pub(crate) fn expand(&self) -> TokenStream {
        let Select { tendu, biased, .. } = self;
        let ours = Span::mixed_site();
        let otherwise = self.otherwise.clone().unwrap_or_else(|| {
            quote_spanned! {ours=>
                ::core::panic!("all branches are disabled and there is no else branch")
            }
        });
        if self.branches.is_empty() {
            return quote_spanned!(ours=> match () { () => #otherwise });
        }

        let each = |part: fn(&Branch, Index) -> TokenStream| {
            let branches = self.branches.iter().enumerate();
            TokenStream::from_iter(branches.map(|(index, branch)| part(branch, index.into())))
        };
        let (flags, values) = (each(Branch::flag), each(Branch::value));
        let (futures, polls) = (each(Branch::future), each(Branch::poll));
        let handlers = each(Branch::handler);
        let variants: Vec<_> = (0..self.branches.len())
            .map(|index| variant(&index.into()))
            .collect();
        quote_spanned! {ours=> {
            enum __Selected<#(#variants),*> { #(#variants(#variants)),* }

            let enabled = [#flags];
            let mut selected = {
                // Directly in a `let`, the temporary of `&mut make()` lives as long as the block.
                let values = (#values);
                let futures = ::core::pin::pin!((#futures));
                #tendu::__private::Select::<_, _, _, #biased>::new(
                    futures,
                    enabled,
                    |futures, index, cx| {
                        #[allow(unreachable_code, unreachable_patterns, unused_mut, unused_variables)]
                        match index {
                            #polls
                            _ => ::core::unreachable!(),
                        }
                    },
                )
                .await
            };
            match selected {
                #handlers
                ::core::option::Option::None => #otherwise,
                _ => ::core::unreachable!("the pattern has matched already"),
            }
        }}
    }
}

/// The variant of `__Selected` that holds a branch's output. It also names the output's type.
fn variant(index: &Index) -> Ident {
    format_ident!("Branch{}", index.index, span = Span::mixed_site())
}

/// A span that hides our variables from the user's code, and that errors show at `tokens`.
fn at(tokens: &TokenStream) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

impl Branch {
    /// An element of an array or tuple: `present`, or `absent` if `#[cfg]` leaves the branch out.
    fn element(&self, present: TokenStream, absent: TokenStream) -> TokenStream {
        match &self.cfg {
            None => quote_spanned!(Span::mixed_site()=> #present,),
            Some(cfg) => quote_spanned! {Span::mixed_site()=>
                #[cfg(#cfg)] (#present),
                #[cfg(not(#cfg))] #absent,
            },
        }
    }

    /// Whether the branch is enabled.
    fn flag(&self, _: Index) -> TokenStream {
        let ours = Span::mixed_site();
        let present = match &self.guard {
            // The `if` drops the guard's temporaries, such as a lock, before the next guard runs.
            // The `!` lets it be a `&bool` too.
            Some(guard) => quote_spanned!(at(guard)=> if !(#guard) { false } else { true }),
            None => quote_spanned!(ours=> true),
        };
        self.element(present, quote_spanned!(ours=> false))
    }

    fn value(&self, _: Index) -> TokenStream {
        let future = &self.future;
        self.element(
            quote_spanned!(at(future)=> (#future)),
            quote_spanned!(Span::mixed_site()=> ::core::future::pending::<()>()),
        )
    }

    fn future(&self, mut index: Index) -> TokenStream {
        index.span = at(&self.future);
        quote_spanned!(index.span=> ::core::future::IntoFuture::into_future(values.#index),)
    }

    /// The arm that polls this branch. It is `Ready(None)` if the output misses the pattern.
    fn poll(&self, index: Index) -> TokenStream {
        let (pattern, cfg, variant) = (&self.pattern, self.cfg.iter(), variant(&index));
        let number = index.index as usize;
        quote_spanned! {at(&self.future)=>
            #number => {
                // SAFETY: the tuple is pinned, and this is the only access to its fields.
                let future = unsafe {
                    ::core::pin::Pin::new_unchecked(&mut futures.get_unchecked_mut().#index)
                };
                let mut output = ::core::task::ready!(::core::future::Future::poll(future, cx));
                let mut matched = false;
                // An arm whose guard fails moves nothing, so the pattern is tried as it is written.
                match output {
                    #(#[cfg(#cfg)])*
                    #pattern if { matched = true; false } => ::core::unreachable!(),
                    _ => {}
                }
                ::core::task::Poll::Ready(matched.then_some(__Selected::#variant(output)))
            }
        }
    }

    fn handler(&self, index: Index) -> TokenStream {
        let (pattern, cfg, variant) = (&self.pattern, self.cfg.iter(), variant(&index));
        let handler = &self.handler;
        quote_spanned! {Span::mixed_site()=>
            #(#[cfg(#cfg)])*
            ::core::option::Option::Some(__Selected::#variant(#pattern)) => #handler,
        }
    }
}
