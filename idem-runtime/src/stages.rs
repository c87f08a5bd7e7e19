//! An attempt as three futures in a row: what comes before the body, the body, and what comes after it.
//!
//! An `async fn` would say the same, but each one round the body costs the user's crate several levels of its
//! `recursion_limit`, for every nested call. This costs one, so no `async` code of the engine may await the body.

use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pin_project_lite::pin_project! {
    #[project = Stage]
    pub enum Stages<Before, Start, Body, End, After> {
        Before { #[pin] future: Before, start: Option<Start> },
        // Dropped in this order, so that a cancelled body is gone before its claim is given up.
        Body { #[pin] future: Body, end: Option<End> },
        After { #[pin] future: After },
    }
}

impl<Before, Start, Body, End, After> Stages<Before, Start, Body, End, After> {
    /// Unless `before` breaks with the answer, `start` makes the body and the function that takes its output.
    #[inline]
    pub fn new<Turn>(before: Before, start: Start) -> Self
    where
        Before: Future<Output = ControlFlow<After::Output, Turn>>,
        Start: FnOnce(Turn) -> (Body, End),
        After: Future,
    {
        Self::Before { future: before, start: Some(start) }
    }
}

impl<Before, Start, Body, End, After, Turn, Answer> Future for Stages<Before, Start, Body, End, After>
where
    Before: Future<Output = ControlFlow<Answer, Turn>>,
    Start: FnOnce(Turn) -> (Body, End),
    Body: Future,
    End: FnOnce(Body::Output) -> After,
    After: Future<Output = Answer>,
{
    type Output = Answer;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        const ONCE: &str = "an attempt is not polled after a panic";
        loop {
            let next = match self.as_mut().project() {
                Stage::Before { future, start } => match ready!(future.poll(cx)) {
                    ControlFlow::Break(answer) => return Poll::Ready(answer),
                    ControlFlow::Continue(turn) => {
                        let (future, end) = start.take().expect(ONCE)(turn);
                        Self::Body { future, end: Some(end) }
                    }
                },
                Stage::Body { future, end } => {
                    let output = ready!(future.poll(cx));
                    Self::After { future: end.take().expect(ONCE)(output) }
                }
                Stage::After { future } => return future.poll(cx),
            };
            self.set(next);
        }
    }
}
