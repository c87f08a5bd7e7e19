//! A shop to click on: an order form with a one-time token, a prize with a quota, and a slow registration that the
//! page polls. Below them it lists what really happened.
//!
//! Run it with `cargo run --example shop`, and open the address that it prints. `PORT` sets the port, and `IDEM_URL`
//! the store.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use idem_runtime::http::IdempotencyLayer;
use idem_runtime::{Error, Idem, Status, idempotent, key, quota};
use minijinja::{Environment, context};
use serde::Deserialize;

struct Shop {
    idem: Idem,
    pages: Environment<'static>,
    effects: Mutex<Vec<String>>,
}

type Shared = State<Arc<Shop>>;

impl Shop {
    /// Does something that cannot be undone, and returns its number.
    fn effect(&self, what: String) -> usize {
        let mut effects = self.effects.lock().unwrap();
        effects.push(what);
        effects.len()
    }

    fn page(&self, name: &str, values: minijinja::Value) -> Html<String> {
        Html(self.pages.get_template(name).and_then(|page| page.render(values)).expect("the pages are sound"))
    }

    #[quota(name = "shop.prizes", limit = 3, per = "1d", runtime = self.idem)]
    async fn award(&self) -> Result<usize, Error> {
        Ok(self.effect("A prize was sent".into()))
    }

    #[idempotent(name = "shop.register", key = "{email}", ttl = "1h", runtime = self.idem)]
    async fn register(&self, email: &str) -> Result<usize, Error> {
        tokio::time::sleep(Duration::from_secs(3)).await;
        Ok(self.effect(format!("{email} was registered")))
    }
}

async fn home(State(shop): Shared) -> Result<Html<String>, Error> {
    let token = shop.idem.issue_token(()).await?;
    Ok(shop.page("home.html", context!(token)))
}

#[derive(Deserialize)]
struct Order {
    item: String,
    quantity: std::num::NonZeroU8,
}

/// It knows nothing of duplicates: the layer in front of it takes the token.
async fn order(State(shop): Shared, Form(Order { item, quantity }): Form<Order>) -> Html<String> {
    tokio::time::sleep(Duration::from_millis(600)).await;
    let number = shop.effect(format!("An order was placed: {quantity} × {item}"));
    shop.page("receipt.html", context!(number, item, quantity))
}

async fn prize(State(shop): Shared) -> Result<Json<usize>, Error> {
    shop.award().await.map(Json)
}

async fn start_registration(State(shop): Shared, Path(email): Path<String>) -> StatusCode {
    tokio::spawn(async move { shop.register(&email).await });
    StatusCode::ACCEPTED
}

async fn poll_registration(State(shop): Shared, Path(email): Path<String>) -> Result<Json<Status>, Error> {
    shop.idem.record("shop.register", key!("{email}")).status().await.map(Json)
}

async fn effects(State(shop): Shared) -> Json<Vec<String>> {
    Json(shop.effects.lock().unwrap().clone())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let idem = Idem::connect(std::env::var("IDEM_URL").as_deref().unwrap_or("memory://")).await?;
    let mut pages = Environment::new();
    pages.add_template("frame.html", include_str!("frame.html"))?;
    pages.add_template("home.html", include_str!("home.html"))?;
    pages.add_template("receipt.html", include_str!("receipt.html"))?;

    // This shop has one customer. With more, `per_caller` keeps their keys apart.
    let once = IdempotencyLayer::single_caller(idem.clone());
    let app = Router::new()
        .route("/", get(home))
        .route("/orders", post(order).layer(once.clone().token("token")))
        .route("/prizes", post(prize).layer(once))
        .route("/registrations/{email}", post(start_registration).get(poll_registration))
        .route("/effects", get(effects))
        .with_state(Arc::new(Shop { idem, pages, effects: Mutex::default() }));

    let port = std::env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("The shop is open at http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
