//! The viewer, as one page or from a server.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use spanwise::viewer::{self, Serving};

use crate::call::{Jobs, call, exception};

#[pyclass(frozen, module = "spanwise._native")]
pub struct Site(Arc<viewer::Site>);

impl From<viewer::Site> for Site {
    fn from(site: viewer::Site) -> Site {
        Site(Arc::new(site))
    }
}

#[pymethods]
impl Site {
    fn data_bytes(&self) -> u64 {
        self.0.data_bytes()
    }

    fn page(&self, py: Python) -> PyResult<String> {
        let site = self.0.clone();
        call(py, Jobs::None, move || {
            let mut page = Vec::new();
            site.write_single_file(&mut page)?;
            String::from_utf8(page).map_err(spanwise::Error::new)
        })
    }

    fn serve(&self) -> PyResult<Server> {
        let server = viewer::Server::bind("127.0.0.1", None, None).map_err(exception)?;
        let url = format!("http://{}/", server.local_address());
        let serving = server.serve_in_background((*self.0).clone()).map_err(exception)?;
        Ok(Server { url, serving: Mutex::new(Some(serving)) })
    }
}

#[pyclass(frozen, module = "spanwise._native")]
pub struct Server {
    #[pyo3(get)]
    url: String,
    serving: Mutex<Option<Serving>>,
}

#[pymethods]
impl Server {
    fn stop(&self, py: Python) {
        py.detach(|| drop(self.serving.lock().unwrap_or_else(PoisonError::into_inner).take()));
    }
}

impl Drop for Server {
    /// A notebook goes on showing a frame after it has let go of the object, so only `stop` ends the server.
    fn drop(&mut self) {
        std::mem::forget(self.serving.get_mut().unwrap_or_else(PoisonError::into_inner).take());
    }
}
