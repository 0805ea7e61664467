//! Statements as they were written. Names are not resolved, and only literals have types.

use crate::error::Span;
use freshet_model::plan::JoinKind;
use freshet_model::{DataType, Field};

/// A name, or a quoted key or value, with its place.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

pub enum Statement {
    Query(Query),
    Explain(Query),
    /// With no columns named, the query gives all that the table stores.
    Insert {
        table: Name,
        columns: Vec<Name>,
        query: Query,
    },
    SetOptions {
        table: Name,
        options: Vec<(Name, Name)>,
    },
    CreateTable(CreateTable),
    AddColumns {
        table: Name,
        columns: Vec<Field>,
    },
    DropTable {
        name: Name,
        if_exists: bool,
    },
    Grant {
        table: Name,
        grant: crate::Grant,
    },
    CreateView {
        view: NamedQuery,
        if_not_exists: bool,
        replace: bool,
    },
    DropView {
        name: Name,
        if_exists: bool,
    },
    CreateFunction {
        name: Name,
        path: Name,
        definition: Definition,
    },
    DropFunction {
        name: Name,
        if_exists: bool,
    },
    Set {
        key: Name,
        value: Name,
    },
    Reset(Option<Name>),
    ShowTables,
    ShowViews,
    ShowFunctions,
    ShowUserFunctions,
    Describe(Name),
}

/// What defining a function does about one of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    New,
    IfNew,
    Replacing,
    /// It must exist.
    Altered,
}

pub struct CreateTable {
    pub name: Name,
    pub if_not_exists: bool,
    pub columns: Vec<(Name, ColumnDefinition)>,
    pub watermark: Option<(Name, Expr)>,
    pub primary_key: Vec<Name>,
    pub options: Vec<(Name, Name)>,
}

pub enum ColumnDefinition {
    Stored(DataType),
    Computed(Expr),
}

/// A view, or a query of a `WITH` clause.
pub struct NamedQuery {
    pub alias: Alias,
    pub query: Query,
}

/// `name` or `name (column, …)`.
pub struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

pub struct Query {
    pub with: Vec<NamedQuery>,
    pub body: Body,
    pub order: Vec<OrderItem>,
    pub offset: u64,
    pub limit: Option<u64>,
    pub span: Span,
}

pub enum Body {
    Select(Box<Select>),
    Values(Vec<Expr>),
    Nested(Box<Query>),
    Set { operator: SetOperator, all: bool, inputs: Vec<Body>, span: Span },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Default)]
pub struct Select {
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<TableRef>,
    pub filter: Option<Expr>,
    pub group_by: Vec<GroupItem>,
    pub having: Option<Expr>,
    pub windows: Vec<(Name, WindowSpec)>,
    pub qualify: Option<Expr>,
}

pub enum SelectItem {
    /// `*`, or `table.*`.
    All(Vec<Name>, Span),
    Expr(Expr, Option<Name>),
}

pub enum GroupItem {
    /// A plain key is one set of one expression.
    Sets(Vec<Vec<Expr>>),
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
}

pub struct OrderItem {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

pub struct TableRef {
    pub kind: TableKind,
    pub alias: Option<Alias>,
    /// `FOR SYSTEM_TIME AS OF`.
    pub as_of: Option<Expr>,
    pub span: Span,
}

pub enum TableKind {
    Named(Name),
    Query { query: Box<Query>, lateral: bool },
    Windows(Box<WindowTable>),
    Unnest { collection: Expr, ordinality: bool },
    Call(Box<TableCall>),
    Join(Box<Join>),
}

/// A call of a user's function in a `FROM` clause.
pub struct TableCall {
    pub function: Name,
    /// Each with its name, if it was given as `name => …`.
    pub arguments: Vec<(Option<Name>, Argument)>,
}

pub enum Argument {
    Table(Box<TableArgument>),
    Descriptor(Expr),
    Value(Expr),
}

pub struct TableArgument {
    pub input: TableRef,
    pub partition: Vec<Expr>,
    pub order: Option<OrderItem>,
    pub span: Span,
}

impl TableKind {
    /// Whether it is computed from each row of what it is joined to.
    pub fn is_lateral(&self) -> bool {
        match self {
            Self::Unnest { .. } | Self::Query { lateral: true, .. } => true,
            Self::Call(call) => !call.arguments.iter().any(|it| matches!(it.1, Argument::Table(_))),
            _ => false,
        }
    }
}

/// A call of `TUMBLE`, `HOP`, `CUMULATE` or `SESSION` in a `FROM` clause.
pub struct WindowTable {
    pub function: Name,
    pub input: TableRef,
    pub partition: Vec<Expr>,
    pub time: Expr,
    pub lengths: Vec<Expr>,
}

pub struct Join {
    pub kind: JoinKind,
    pub left: TableRef,
    pub right: TableRef,
    pub constraint: Constraint,
}

pub enum Constraint {
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    /// `a.b.c`: perhaps a table, then a column, then fields.
    Path(Vec<Name>),
    Literal(freshet_model::Expr),
    Call(Box<Call>),
    /// Special syntax, under the name of the function that does its work.
    Operator(&'static str, Vec<Expr>),
    /// Operators of one precedence, applied from the left. Flat, so that it may be long.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    Cast {
        value: Box<Expr>,
        to: DataType,
        or_null: bool,
    },
    Field(Box<Expr>, Name),
    Exists(Box<Query>),
    Any(Box<Any>),
    ScalarQuery(Box<Query>),
}

/// `value < ANY (query)`. `IN` is `= ANY`.
pub struct Any {
    pub value: Expr,
    pub comparison: &'static str,
    pub query: Box<Query>,
}

pub struct Call {
    /// In upper case.
    pub name: Name,
    /// Empty for `COUNT(*)`.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Expr>,
    pub over: Option<WindowSpec>,
}

/// What follows `OVER`.
#[derive(Default)]
pub struct WindowSpec {
    /// The `WINDOW` definition that it builds on.
    pub base: Option<Name>,
    pub partition: Vec<Expr>,
    pub order: Vec<OrderItem>,
    pub frame: Option<FrameSpec>,
}

/// A frame that ends at the current row.
pub struct FrameSpec {
    pub by_rows: bool,
    pub start: FrameStart,
}

pub enum FrameStart {
    Unbounded,
    CurrentRow,
    Preceding(Expr),
}

impl Expr {
    /// Calls `visit` on this expression and those inside it, but not inside subqueries.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        match &self.kind {
            ExprKind::Call(call) => {
                let window = call.over.iter().flat_map(WindowSpec::expressions);
                call.arguments.iter().chain(&call.filter).chain(window).for_each(|e| e.walk(visit));
            }
            ExprKind::Operator(_, operands) => operands.iter().for_each(|e| e.walk(visit)),
            ExprKind::Chain(first, rest) => {
                first.walk(visit);
                rest.iter().for_each(|(_, operand)| operand.walk(visit));
            }
            ExprKind::Cast { value, .. } | ExprKind::Field(value, _) => value.walk(visit),
            ExprKind::Any(any) => any.value.walk(visit),
            ExprKind::Path(_)
            | ExprKind::Literal(_)
            | ExprKind::Exists(_)
            | ExprKind::ScalarQuery(_) => {}
        }
    }

    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    pub fn as_call(&self) -> Option<&Call> {
        match &self.kind {
            ExprKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The name, if this is one without a dot.
    pub fn as_name(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Path(path) if path.len() == 1 => path.first(),
            _ => None,
        }
    }

    pub fn subquery(&self) -> Option<&Query> {
        match &self.kind {
            ExprKind::Any(any) => Some(&any.query),
            ExprKind::Exists(query) | ExprKind::ScalarQuery(query) => Some(query),
            _ => None,
        }
    }

    /// The values of `(a, b)`, or else this one.
    pub fn row_values(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Operator("ROW", values) => values,
            _ => std::slice::from_ref(self),
        }
    }

    /// The conditions that `AND` joins.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Operator("AND", operands) => {
                operands.iter().flat_map(Expr::conjuncts).collect()
            }
            _ => vec![self],
        }
    }
}

impl WindowSpec {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.partition.iter().chain(self.order.iter().map(|item| &item.expr))
    }
}

impl Select {
    /// The expressions that are evaluated after grouping.
    pub fn outputs(&self) -> impl Iterator<Item = &Expr> {
        let items = self.items.iter().filter_map(|item| match item {
            SelectItem::Expr(expr, _) => Some(expr),
            SelectItem::All(..) => None,
        });
        let windows = self.windows.iter().flat_map(|(_, window)| window.expressions());
        items.chain(&self.having).chain(&self.qualify).chain(windows)
    }
}
