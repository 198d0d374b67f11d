//! Turns an `async fn` into a plain one that builds a runtime and blocks on the body.
//!
//! The user's tokens keep their spans, so the compiler's errors point at the user's lines. The
//! body becomes an `async` block and not an inner `async fn`, which could not see `self` or the
//! parameters of a surrounding `impl`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Block, Error, ItemFn, Result, ReturnType, Type, parse_quote};

use crate::options::{Entry, Options, Package};

pub(crate) fn expand(
    entry: Entry,
    package: Package,
    options: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let mut function: ItemFn = match syn::parse2(item.clone()) {
        Ok(function) => function,
        // The compiler reports a syntax error in a function itself, and better.
        Err(_) if syn::parse2::<syn::Item>(item.clone()).is_err() => return item,
        Err(_) => {
            let error = Error::new(Span::call_site(), "this attribute goes on an `async fn`");
            return TokenStream::from_iter([error.into_compile_error(), item]);
        }
    };

    let runtime = check(entry, &function).and_then(|()| Options::parse(entry, options));
    // After a mistake the function is still there, so that it is the only error reported and an
    // editor can go on analysing the body.
    let future = body_as_future(&function);
    let at_body = Span::mixed_site().located_at(function.block.brace_token.span.join());
    let body = match runtime {
        Ok(options) => {
            let build = options.build_runtime(package);
            let runtime = quote_spanned! {Span::mixed_site()=>
                match #build {
                    ::core::result::Result::Ok(runtime) => runtime,
                    ::core::result::Result::Err(error) => {
                        ::core::panic!("cannot start the Tendu runtime: {}", error)
                    }
                }
            };
            if entry == Entry::Test {
                function
                    .attrs
                    .push(parse_quote!(#[::core::prelude::v1::test]));
                // With the future's type erased, all tests share one instance of `block_on`.
                let run = quote_spanned! {at_body=>
                    let runtime = #runtime;
                    let body: ::core::pin::Pin<&mut dyn ::core::future::Future<Output = _>> =
                        ::core::pin::pin!(#future);
                    runtime.block_on(body)
                };
                options.run_test(package, run)
            } else {
                quote_spanned! {at_body=>
                    let runtime = #runtime;
                    runtime.block_on(#future)
                }
            }
        }
        Err(error) => {
            let error = error.into_compile_error();
            quote!(let _ = #future; #error)
        }
    };

    function.sig.asyncness = None;
    function.block.stmts = vec![syn::Stmt::Expr(syn::Expr::Verbatim(body), None)];
    function.into_token_stream()
}

fn check(entry: Entry, function: &ItemFn) -> Result<()> {
    let signature = &function.sig;
    if signature.asyncness.is_none() {
        let message = "this function must be `async`: write `async fn`";
        return Err(Error::new_spanned(
            signature.fn_token.to_token_stream(),
            message,
        ));
    }
    if entry == Entry::Main && signature.ident == "main" && !signature.inputs.is_empty() {
        let message = "`main` takes no arguments; read them with `std::env::args`";
        return Err(Error::new_spanned(&signature.inputs, message));
    }
    if entry == Entry::Test
        && let Some(attribute) = function.attrs.iter().find(|attribute| is_test(attribute))
    {
        let message =
            "remove this attribute: the `test` attribute above already makes the function a test";
        return Err(Error::new_spanned(attribute, message));
    }
    Ok(())
}

/// Whether this is the language's `#[test]`, written short or as a path into a prelude.
fn is_test(attribute: &Attribute) -> bool {
    let segments = attribute.path().segments.iter();
    match segments.map(|segment| &segment.ident).collect::<Vec<_>>()[..] {
        [name] => name == "test",
        [_, module, _, name] => module == "prelude" && name == "test",
        _ => false,
    }
}

/// The function's body as an `async` block that is checked against the declared return type.
fn body_as_future(function: &ItemFn) -> TokenStream {
    // An `async` block takes its type from its first `return`. With this one in front, which
    // never runs, later ones are coerced and blamed as they would be in an `async fn`.
    let first_return = nameable_output(&function.sig.output).map(|output| {
        quote_spanned! {Span::mixed_site()=>
            if let ::core::option::Option::Some(output) = ::core::option::Option::None::<#output> {
                return output;
            }
        }
    });
    let Block { brace_token, stmts } = &*function.block;
    let mut future = quote_spanned!(brace_token.span.open()=> async move);
    brace_token.surround(&mut future, |block| {
        block.extend(quote!(#first_return #(#stmts)*));
    });
    future
}

/// The return type, unless it is one that cannot be written as a type argument.
fn nameable_output(output: &ReturnType) -> Option<TokenStream> {
    let ReturnType::Type(_, output) = output else {
        return Some(quote!(()));
    };
    let mut output = &**output;
    // A type that came through a `macro_rules!` fragment is in an invisible group.
    while let Type::Group(group) = output {
        output = &group.elem;
    }
    let tokens = output.to_token_stream();
    (!matches!(output, Type::Never(_)) && !mentions_impl(tokens.clone())).then_some(tokens)
}

fn mentions_impl(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "impl",
        TokenTree::Group(group) => mentions_impl(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
