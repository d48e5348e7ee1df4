//! Walks syntax trees. Every implementor of syn's `VisitMut` compiles the whole walk anew, so there is only one.

use syn::visit_mut::{self, VisitMut};

pub(crate) trait Visitor {
    /// What is inside the node is only visited if this calls [`Node::descend`].
    fn visit(&mut self, node: Node<'_>);
}

struct Walker<'a>(&'a mut dyn Visitor);

macro_rules! nodes {
    ($($node:ident: $method:ident,)*) => {
        pub(crate) enum Node<'a> {
            $($node(&'a mut syn::$node),)*
        }

        impl Node<'_> {
            pub(crate) fn descend(self, visitor: &mut dyn Visitor) {
                match self {
                    $(Self::$node(node) => visit_mut::$method(&mut Walker(visitor), node),)*
                }
            }
        }

        impl VisitMut for Walker<'_> {
            $(fn $method(&mut self, node: &mut syn::$node) {
                self.0.visit(Node::$node(node));
            })*

            // What an item holds is no part of the code around it.
            fn visit_item_mut(&mut self, _: &mut syn::Item) {}
        }
    };
}
nodes! {
    Expr: visit_expr_mut,
    FieldPat: visit_field_pat_mut,
    Lifetime: visit_lifetime_mut,
    Macro: visit_macro_mut,
    ParenthesizedGenericArguments: visit_parenthesized_generic_arguments_mut,
    Pat: visit_pat_mut,
    Stmt: visit_stmt_mut,
    Type: visit_type_mut,
}
