//! One session with PostgreSQL, and what its errors mean.

use std::io;
use std::time::Duration;

use tokio::net::{TcpStream, UnixStream};
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::DbError;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Database;
use super::budget::{Budget, Budgeted, Socket};
use crate::remote::retry::{Fault, cleaned};
use crate::remote::{ConnectOptions, causes, tls};

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Connector {
    database: Database,
    tls: Option<MakeRustlsConnect>,
    timeout: Duration,
}

/// Dropping it closes the socket, even in the middle of a statement.
pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    judge: Judge,
}

/// Turns the driver's errors into faults.
struct Judge {
    budget: Budget,
    password: zeroize::Zeroizing<String>,
}

impl Connector {
    pub(super) fn new(database: &Database, options: &ConnectOptions) -> Result<Self, Fault> {
        let mut database = database.clone();
        let config = &mut database.config;
        if let (None, Ok(user)) = (config.get_user(), std::env::var("PGUSER")) {
            config.user(user);
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let authorities = database.authorities.as_deref().or(options.authorities.as_deref());
        let is_secured = database.config.get_ssl_mode() != SslMode::Disable;
        let tls = is_secured.then(|| tls::client(authorities)).transpose()?;
        let tls = tls.map(MakeRustlsConnect::new);
        Ok(Self { database, tls, timeout: options.timeout })
    }

    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        tokio::time::timeout(self.timeout, self.start()).await.map_err(|_| Fault::timed_out())?
    }

    async fn start(&self) -> Result<Connection, Fault> {
        let config = &self.database.config;
        let password = String::from_utf8_lossy(config.get_password().unwrap_or_default());
        let judge = Judge { budget: Budget::new(), password: password.into_owned().into() };
        let (socket, name) = self.socket().await.map_err(|cause| Fault::of_transport(&cause))?;
        let socket = Budgeted(socket, judge.budget.clone());
        let connected = match self.tls.clone() {
            Some(mut tls) => {
                let Ok(tls) = MakeTlsConnect::<Budgeted>::make_tls_connect(&mut tls, name);
                config.connect_raw(socket, tls).await.map(drive)
            }
            None => config.connect_raw(socket, NoTls).await.map(drive),
        };
        let (client, driver) = connected.map_err(|error| judge.fault(&error))?;
        let connection = Connection { client, driver, judge };

        // With this off, a commit is acknowledged before it is durable.
        let setting = connection.query("SHOW synchronous_commit", &[], 0).await;
        if setting.iter().flatten().any(|row| row.try_get::<_, &str>(0).is_ok_and(|it| it == "off"))
        {
            connection.query("SET synchronous_commit = on", &[], 0).await?;
        } else if let Err(fault @ Fault::Passing(..)) = setting {
            return Err(fault);
        }
        Ok(connection)
    }

    async fn socket(&self) -> io::Result<(Box<dyn Socket>, &str)> {
        let port = self.database.port;
        match &self.database.host {
            Host::Tcp(name) => {
                let socket = TcpStream::connect((&**name, port)).await?;
                socket.set_nodelay(true)?;
                Ok((Box::new(socket), name))
            }
            Host::Unix(folder) => {
                let socket = UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?;
                Ok((Box::new(socket), "localhost"))
            }
        }
    }
}

impl Connection {
    pub(super) async fn query(
        &self,
        statement: &str,
        parameters: &Parameters<'_>,
        reply_bytes: usize,
    ) -> Result<Vec<Row>, Fault> {
        self.judge.budget.allow(reply_bytes);
        let rows = self.client.query_typed(statement, parameters).await;
        rows.map_err(|error| self.judge.fault(&error))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Judge {
    fn fault(&self, error: &tokio_postgres::Error) -> Fault {
        if let Some(refusal) = error.as_db_error() {
            return self.refusal(refusal);
        }
        let kind = causes(error).find_map(|cause| cause.downcast_ref().map(io::Error::kind));
        let is_tls = causes(error).any(<dyn std::error::Error>::is::<rustls::Error>);
        let cause = cleaned(&causes(error).last().unwrap_or(error).to_string());
        match kind {
            _ if self.budget.is_spent() => Fault::senseless(),
            Some(io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput) if !is_tls => {
                Fault::senseless()
            }
            Some(io::ErrorKind::Other) if !is_tls => {
                Fault::passing("it hung up in the middle of a message; check that it is PostgreSQL")
            }
            Some(_) => Fault::of_transport(error),
            None if error.is_closed() => Fault::passing("the connection was closed"),
            None if cause.contains("password") => no_entry(&cause),
            None if cause.contains("TLS") => Fault::Lasting(format!(
                "{cause}; turn TLS on there, or add ?sslmode=disable to send the login without it"
            )),
            None => Fault::senseless(),
        }
    }

    fn refusal(&self, error: &DbError) -> Fault {
        let words = match &**self.password {
            "" => cleaned(error.message()),
            password => cleaned(&error.message().replace(password, "***")),
        };
        match error.code().code().as_bytes() {
            b"53100" => Fault::Full(words),
            // A lost connection, a conflict, a lack of resources, a restart, a lock, a failover.
            [b'0', b'8', ..] | [b'4', b'0', ..] | [b'5', b'3' | b'7', ..] | b"55P03" | b"25006" => {
                Fault::passing(words)
            }
            [b'2', b'8', ..] => no_entry(&words),
            b"42P01" => Fault::Lasting(format!("{words}; check the database's name in the URL")),
            b"3D000" => Fault::Lasting(format!("{words}; create it, or correct the URL")),
            _ => Fault::Lasting(words),
        }
    }
}

fn drive(
    (client, driver): (Client, impl Future<Output: Send> + Send + 'static),
) -> (Client, AbortHandle) {
    (client, tokio::spawn(driver).abort_handle())
}

fn no_entry(cause: &str) -> Fault {
    Fault::Lasting(format!("{cause}; check the user, and the password in PGPASSWORD or the URL"))
}
