//! The options between an attribute's parentheses.
//!
//! An [`Options`] that exists is consistent: every setting in it applies to its flavor.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::{Error, LitBool, LitInt, LitStr, Path, Result, Token};

/// Which attribute is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    Main,
    Test,
}

/// The crate through which the user reaches the attribute, and which its expansion must name.
#[derive(Clone, Copy)]
pub(crate) enum Package {
    Tendu,
    DropIn,
}

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    MultiThread,
    CurrentThread,
    Local,
}

pub(crate) struct Options {
    flavor: Flavor,
    worker_threads: Option<LitInt>,
    start_paused: Option<LitBool>,
    name: Option<LitStr>,
    fail_on_stall: Option<LitBool>,
    seeds: Option<LitInt>,
    crate_path: Option<Path>,
}

impl Options {
    pub(crate) fn parse(entry: Entry, tokens: TokenStream) -> Result<Self> {
        let mut flavor = None::<LitStr>;
        let mut worker_threads = None::<LitInt>;
        let mut start_paused = None::<LitBool>;
        let mut name = None::<LitStr>;
        let mut fail_on_stall = None::<LitBool>;
        let mut seeds = None::<LitInt>;
        let mut crate_path = None::<LitStr>;
        syn::meta::parser(
            |option| match option.path.require_ident()?.to_string().as_str() {
                "flavor" => read(&option, &mut flavor, r#"flavor = "current_thread""#),
                "worker_threads" => read(&option, &mut worker_threads, "worker_threads = 4"),
                "start_paused" => read(&option, &mut start_paused, "start_paused = true"),
                "name" => read(&option, &mut name, r#"name = "billing""#),
                name @ ("fail_on_stall" | "seeds") if entry == Entry::Main => {
                    Err(option.error(format_args!("`{name}` is an option of `test` only")))
                }
                "fail_on_stall" => read(&option, &mut fail_on_stall, "fail_on_stall = true"),
                "seeds" => read(&option, &mut seeds, "seeds = 200"),
                "crate" => read(&option, &mut crate_path, r#"crate = "my_tendu""#),
                "unhandled_panic" => Err(option
                    .error("`unhandled_panic` is unstable in Tokio, and Tendu does not have it")),
                name @ ("current_thread" | "multi_thread" | "local") => {
                    Err(option.error(format_args!(r#"write this as `flavor = "{name}"`"#)))
                }
                name => Err(option.error(format_args!(
                    "unknown option `{name}`; the options are `flavor`, `worker_threads`, \
                     `start_paused`, `name` and `crate`, and for a test `fail_on_stall` and `seeds`"
                ))),
            },
        )
        .parse2(tokens)?;

        let options = Options {
            flavor: match (flavor, entry) {
                (Some(name), _) => parse_flavor(&name)?,
                (None, Entry::Main) => Flavor::MultiThread,
                (None, Entry::Test) => Flavor::CurrentThread,
            },
            worker_threads,
            start_paused,
            name,
            fail_on_stall,
            seeds,
            crate_path: crate_path.as_ref().map(parse_crate_path).transpose()?,
        };
        options.check()?;
        Ok(options)
    }

    fn check(&self) -> Result<()> {
        let refuse = |span, message| Err(Error::new(span, message));
        if let Some(seeds) = &self.seeds {
            if self.flavor == Flavor::MultiThread {
                return refuse(seeds.span(), r#"`seeds` needs `flavor = "current_thread"`"#);
            }
            if seeds.base10_parse::<u64>()? == 0 {
                return refuse(seeds.span(), "`seeds` must be at least 1");
            }
        }
        match (self.flavor, &self.worker_threads, &self.start_paused) {
            (Flavor::CurrentThread | Flavor::Local, Some(count), _) => refuse(
                count.span(),
                r#"`worker_threads` needs `flavor = "multi_thread"`"#,
            ),
            (Flavor::MultiThread, _, Some(paused)) => refuse(
                paused.span(),
                r#"`start_paused` needs `flavor = "current_thread"`"#,
            ),
            (_, Some(count), _) if count.base10_parse::<usize>()? == 0 => {
                refuse(count.span(), "`worker_threads` must be at least 1")
            }
            _ => Ok(()),
        }
    }

    /// Wraps `run`, which builds a runtime and blocks on the body, in what a test's options ask for.
    pub(crate) fn run_test(&self, package: Package, run: TokenStream) -> TokenStream {
        let (package, seed) = (
            self.package(package),
            Ident::new("seed", Span::mixed_site()),
        );
        let (some, none) = (
            quote!(::core::option::Option::Some),
            quote!(::core::option::Option::None),
        );
        let fail = self
            .fail_on_stall
            .as_ref()
            .map_or(none.clone(), |fail| quote!(#some(#fail)));
        match &self.seeds {
            None => quote!(#package::runtime::__test::prepare(#fail, #none); #run),
            Some(seeds) => quote! {
                #package::runtime::__test::with_seeds(#seeds, |#seed| {
                    #package::runtime::__test::prepare(#fail, #some(#seed));
                    #run
                })
            },
        }
    }

    fn package(&self, package: Package) -> TokenStream {
        match (&self.crate_path, package) {
            (Some(path), _) => quote!(#path),
            // The leading `::` passes over a local module that is also called `tendu`.
            (None, Package::Tendu) => quote!(::tendu),
            // Programs count on `use framework::tokio;` being enough, so this one has no `::`.
            (None, Package::DropIn) => quote!(tokio),
        }
    }

    /// An expression that builds the runtime, or gives an `io::Error`.
    pub(crate) fn build_runtime(&self, package: Package) -> TokenStream {
        let package = self.package(package);
        let constructor = match self.flavor {
            Flavor::MultiThread => quote!(new_multi_thread),
            Flavor::CurrentThread | Flavor::Local => quote!(new_current_thread),
        };
        let build = match self.flavor {
            Flavor::MultiThread | Flavor::CurrentThread => quote!(build()),
            Flavor::Local => quote!(build_local(::core::default::Default::default())),
        };
        let worker_threads = self.worker_threads.iter();
        let start_paused = self.start_paused.iter();
        let name = self.name.iter();
        quote! {
            #package::runtime::Builder::#constructor()
                #(.worker_threads(#worker_threads))*
                #(.start_paused(#start_paused))*
                #(.name(#name))*
                .#build
        }
    }
}

/// Reads the `= value` of an option that may be given once.
fn read<T: Parse>(option: &ParseNestedMeta, slot: &mut Option<T>, example: &str) -> Result<()> {
    if slot.is_some() {
        return Err(option.error("this option is given twice"));
    }
    let expected = format!("expected a literal value, as in `{example}`");
    if !option.input.peek(Token![=]) {
        return Err(option.error(expected));
    }
    let value = option.value()?.parse();
    *slot = Some(value.map_err(|error| Error::new(error.span(), expected))?);
    Ok(())
}

fn parse_flavor(name: &LitStr) -> Result<Flavor> {
    let written = name.value();
    match written.trim().to_lowercase().replace('-', "_").as_str() {
        "multi_thread" => Ok(Flavor::MultiThread),
        "current_thread" => Ok(Flavor::CurrentThread),
        "local" => Ok(Flavor::Local),
        _ => Err(Error::new(
            name.span(),
            format!(
                "unknown flavor {written:?}; the flavors are \"multi_thread\", \
                 \"current_thread\" and \"local\""
            ),
        )),
    }
}

fn parse_crate_path(path: &LitStr) -> Result<Path> {
    path.parse_with(Path::parse_mod_style).map_err(|_| {
        Error::new(
            path.span(),
            r#"expected a path, as in `crate = "my_tendu"`"#,
        )
    })
}
