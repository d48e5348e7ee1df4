//! Walks syntax with a closure. Each `Visit` compiles a walk of all of Rust's grammar anew, which
//! lengthens every cold build, so the simple searches share this one.

use syn::visit::{self, Visit};
use syn::{Block, Expr, Ident, Item, Macro, Pat, Stmt};

#[derive(Clone, Copy)]
pub(crate) enum Node<'ast> {
    Block(&'ast Block),
    Statement(&'ast Stmt),
    Item(&'ast Item),
    Expr(&'ast Expr),
    Pattern(&'ast Pat),
    /// The walk does not go into its tokens.
    Macro(&'ast Macro),
    Name(&'ast Ident),
}

/// What to do with the nodes inside one.
#[derive(PartialEq)]
pub(crate) enum Inside {
    Enter,
    Skip,
}

/// Shows the `root` and the nodes inside it, each before its own.
pub(crate) fn walk<'ast>(root: Node<'ast>, look: &mut dyn FnMut(Node<'ast>) -> Inside) {
    Walker(look).take(root);
}

/// Shows each name that a pattern binds, or that may be a constant.
pub(crate) fn names_in(pattern: &Pat, found: &mut dyn FnMut(&Ident)) {
    walk(Node::Pattern(pattern), &mut |node| {
        if let Node::Pattern(Pat::Ident(name)) = node {
            found(&name.ident);
        }
        Inside::Enter
    });
}

struct Walker<'look, 'ast>(&'look mut dyn FnMut(Node<'ast>) -> Inside);

impl<'ast> Walker<'_, 'ast> {
    fn take(&mut self, node: Node<'ast>) {
        if (self.0)(node) == Inside::Skip {
            return;
        }
        match node {
            Node::Block(block) => visit::visit_block(self, block),
            Node::Statement(statement) => visit::visit_stmt(self, statement),
            Node::Item(item) => visit::visit_item(self, item),
            Node::Expr(expr) => visit::visit_expr(self, expr),
            Node::Pattern(pattern) => visit::visit_pat(self, pattern),
            Node::Macro(_) | Node::Name(_) => {}
        }
    }
}

impl<'ast> Visit<'ast> for Walker<'_, 'ast> {
    fn visit_block(&mut self, block: &'ast Block) {
        self.take(Node::Block(block));
    }

    fn visit_stmt(&mut self, statement: &'ast Stmt) {
        self.take(Node::Statement(statement));
    }

    fn visit_item(&mut self, item: &'ast Item) {
        self.take(Node::Item(item));
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        self.take(Node::Expr(expr));
    }

    fn visit_pat(&mut self, pattern: &'ast Pat) {
        self.take(Node::Pattern(pattern));
    }

    fn visit_macro(&mut self, call: &'ast Macro) {
        self.take(Node::Macro(call));
    }

    fn visit_ident(&mut self, name: &'ast Ident) {
        self.take(Node::Name(name));
    }
}
