//! Checks, before COMMIT is sent, that the transaction is still whole.
//!
//! After a statement's error that the body swallowed, PostgreSQL answers COMMIT by rolling back,
//! and MySQL and SQLite may have left the transaction long before. The drivers call either `Ok`. So
//! one more statement goes first, which fails then.
//!
//! rusqlite needs none: its COMMIT fails if the transaction has ended.

use std::error::Error;
use std::future::{Ready, ready};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;

use super::candidate::{Candidate, Unknown};
use crate::engine::attempt::Attempt;
use crate::engine::generated::ladder::{Rung, Rung1, Rung2, Rung3, Rung4};
use crate::engine::scope::Commit;

pub type Executing<'a, E> = Pin<Box<dyn Future<Output = Result<(), E>> + Send + 'a>>;

/// It fails in a transaction that has failed, and makes none in a database without savepoints.
pub const FOR_POSTGRES: &str = "SELECT 1";
// Outside a transaction, MySQL forgets a savepoint at once. Its name is what the user then reads in
// the error.
const SAVE_AND_RELEASE: &str =
    "SAVEPOINT transaction_ended_before_commit; RELEASE SAVEPOINT transaction_ended_before_commit";
const RELEASE: &str = "RELEASE SAVEPOINT transaction_ended_before_commit";

#[derive(Clone, Copy)]
pub enum Dialect {
    Postgres,
    Sqlite,
    /// MySQL, and a driver that may be any of the three.
    Other,
}

impl Dialect {
    /// By sqlx's name for it.
    pub fn named(name: &str) -> Self {
        match name {
            "PostgreSQL" => Self::Postgres,
            "SQLite" => Self::Sqlite,
            _ => Self::Other,
        }
    }
}

/// A class whose driver has this transaction.
pub trait KnowsTransaction<T> {
    type Error;
    /// Whether a BEGIN that is cut off leaves its connection inside a transaction, in every version
    /// of the driver.
    const LEAKS_BEGIN: bool = false;

    fn dialect(transaction: &T) -> Dialect;
    fn execute<'a>(transaction: &'a mut T, sql: &'static str) -> Executing<'a, Self::Error>;
}

/// What a class knows, without its type, which the compiler could not always prove `Send` inside a
/// future.
pub struct Driver<T, E> {
    dialect: fn(&T) -> Dialect,
    execute: for<'a> fn(&'a mut T, &'static str) -> Executing<'a, E>,
}

impl<Class: KnowsTransaction<T>, T> Rung3<Candidate<Class, T>> {
    pub fn driver(&self) -> Driver<T, Class::Error> {
        Driver {
            dialect: Class::dialect,
            execute: Class::execute,
        }
    }
}

impl<Class: KnowsTransaction<T::Target>, T: DerefMut<Target: Sized>> Rung2<Candidate<Class, T>> {
    pub fn driver(&self) -> Driver<T, Class::Error> {
        Driver {
            dialect: |wrapper| Class::dialect(wrapper),
            execute: |wrapper, sql| Class::execute(wrapper, sql),
        }
    }
}

impl<Class: ?Sized, T: ?Sized> Candidate<Class, T> {
    #[inline(always)]
    pub fn driver(&self) -> Unknown {
        Unknown
    }
}

impl<T, E> Driver<T, E> {
    pub fn or<Answer>(self, _: Answer) -> Self {
        self
    }

    pub fn kind(&self, _: &T) -> Rung1<Kind<IsChecked>> {
        Rung(Kind(PhantomData))
    }

    /// For a body that may swallow an error. Until the check has passed, some of its statements may
    /// be stored.
    pub fn loose_statements(&self, transaction: &T, attempt: Attempt<'_>) -> Option<Commit> {
        if matches!((self.dialect)(transaction), Dialect::Postgres) {
            None
        } else {
            attempt.loose_statements()
        }
    }

    pub async fn check(self, transaction: &mut T) -> Checked<E> {
        let Self { dialect, execute } = self;
        let last_statement = match dialect(transaction) {
            Dialect::Postgres => FOR_POSTGRES,
            Dialect::Other => SAVE_AND_RELEASE,
            // A savepoint would begin a transaction here, and BEGIN only works outside one.
            Dialect::Sqlite if execute(transaction, "BEGIN").await.is_err() => {
                return Checked(None);
            }
            // This makes an error of it. The new transaction stays, since the driver expects one to
            // roll back.
            Dialect::Sqlite => RELEASE,
        };
        Checked(execute(transaction, last_statement).await.err())
    }
}

impl Unknown {
    #[inline(always)]
    pub fn kind<T>(&self, _: &T) -> Rung1<Kind<T>> {
        Rung(Kind(PhantomData))
    }

    #[inline(always)]
    pub fn loose_statements<T>(&self, _: &T, _: Attempt<'_>) -> Option<Commit> {
        None
    }

    #[inline(always)]
    pub fn check<T>(self, _: &mut T) -> Ready<Unchecked> {
        ready(Unchecked)
    }
}

/// It holds the error of the statement, if that has failed.
pub struct Checked<E>(Option<E>);

#[derive(Default)]
pub struct Unchecked;

impl<E> Default for Checked<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E: Error + 'static> Checked<E> {
    pub fn is_whole(&self) -> bool {
        self.0.is_none()
    }

    pub fn into_error<OfFunction: From<E>>(self, attempt: Attempt<'_>) -> Option<OfFunction> {
        let error = self.0?;
        attempt.transaction_is_not_whole(&error);
        Some(error.into())
    }
}

impl Unchecked {
    pub fn is_whole(&self) -> bool {
        true
    }

    #[inline(always)]
    pub fn into_error<OfFunction>(self, _: Attempt<'_>) -> Option<OfFunction> {
        None
    }
}

// tokio-postgres, postgres and deadpool-postgres have an inherent `batch_execute`, which method
// lookup finds without a class.

/// Lookup tries `&mut` last, so a driver's own method wins.
pub trait WithoutBatchExecute {
    #[inline(always)]
    fn batch_execute(&mut self, _: &str) -> Unchecked {
        Unchecked
    }
}

impl<T: ?Sized> WithoutBatchExecute for T {}

/// The stand-in would also win over a method behind `Deref`, so this ladder follows that first.
pub struct Wrapper<T>(PhantomData<T>);

#[inline(always)]
pub fn wrapper<T>(_: &T) -> Rung4<Wrapper<T>> {
    Rung(Rung(Rung(Rung(Wrapper(PhantomData)))))
}

/// Lets a shared reference stand where generated code borrows mutably.
pub struct Shared<'a, T: ?Sized>(&'a T);

impl<'a, T: ?Sized> Deref for Shared<'a, T> {
    type Target = &'a T;

    fn deref(&self) -> &&'a T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Shared<'_, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: DerefMut<Target: DerefMut>> Rung4<Wrapper<T>> {
    pub fn innermost<'a>(&self, wrapper: &'a mut T) -> &'a mut <T::Target as Deref>::Target {
        wrapper
    }
}

impl<T: Deref<Target: Deref>> Rung3<Wrapper<T>> {
    pub fn innermost<'a>(&self, wrapper: &'a mut T) -> Shared<'a, <T::Target as Deref>::Target> {
        Shared(T::deref(wrapper))
    }
}

impl<T: DerefMut> Rung2<Wrapper<T>> {
    pub fn innermost<'a>(&self, wrapper: &'a mut T) -> &'a mut T::Target {
        wrapper
    }
}

impl<T: Deref> Rung1<Wrapper<T>> {
    pub fn innermost<'a>(&self, wrapper: &'a mut T) -> Shared<'a, T::Target> {
        Shared(T::deref(wrapper))
    }
}

impl<T> Wrapper<T> {
    #[inline(always)]
    pub fn innermost<'a>(&self, transaction: &'a mut T) -> &'a mut T {
        transaction
    }
}

/// What `batch_execute` gave.
pub struct Executed<T>(pub T);

impl Executed<Unchecked> {
    #[inline(always)]
    pub fn checked(self) -> Ready<Unchecked> {
        ready(Unchecked)
    }
}

impl<E> Executed<Result<(), E>> {
    pub fn checked(self) -> Ready<Checked<E>> {
        ready(Checked(self.0.err()))
    }
}

pub trait AsyncExecuted<F>: Sized {
    fn into_future(self) -> F;

    fn checked<E>(self) -> Checking<F>
    where
        F: Future<Output = Result<(), E>>,
    {
        Checking {
            statement: self.into_future(),
        }
    }
}

impl<F> AsyncExecuted<F> for Executed<F> {
    fn into_future(self) -> F {
        self.0
    }
}

pin_project_lite::pin_project! {
    pub struct Checking<F> {
        #[pin]
        statement: F,
    }
}

impl<E, F: Future<Output = Result<(), E>>> Future for Checking<F> {
    type Output = Checked<E>;

    fn poll(self: Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> std::task::Poll<Checked<E>> {
        self.project()
            .statement
            .poll(cx)
            .map(|result| Checked(result.err()))
    }
}

// A transaction of sqlx or sea-orm that no class has checked is known by its shape, and by the
// methods of its commit's error.

pub struct Kind<T>(PhantomData<fn(T)>);
pub struct IsChecked;
pub struct LooksLikeSqlx;
pub struct Absent;

impl<T: DerefMut + AsMut<T::Target>> Rung1<Kind<T>> {
    pub fn shape(&self) -> LooksLikeSqlx {
        LooksLikeSqlx
    }
}

impl<T> Kind<T> {
    pub fn shape(&self) -> Shape<T> {
        Shape(PhantomData)
    }
}

pub struct Shape<T>(PhantomData<fn(T)>);

pub trait WithoutDriversMethods {
    fn as_database_error(&self) -> Absent {
        Absent
    }

    fn sql_err(&self) -> Absent {
        Absent
    }
}

impl<E> WithoutDriversMethods for E {}

#[diagnostic::on_unimplemented(
    message = "`transaction` has to check this driver's transaction before it commits, and needs \
               a class for that",
    label = "after an error that the body swallowed, its commit could give `Ok` and store nothing",
    note = "define `error_class!(Retryable, drivers(sqlx))`, or `drivers(sea_orm)`, and add `on = \
            Retryable` to the attribute"
)]
pub trait CanBeChecked {}

#[diagnostic::do_not_recommend]
impl CanBeChecked for (LooksLikeSqlx, Absent, Absent) {}
#[diagnostic::do_not_recommend]
impl<T, OfSqlx> CanBeChecked for (Shape<T>, OfSqlx, Absent) {}
#[diagnostic::do_not_recommend]
impl<OfSqlx, OfSeaOrm> CanBeChecked for (Shape<IsChecked>, OfSqlx, Option<OfSeaOrm>) {}

pub fn can_be_checked(_: impl CanBeChecked) {}
