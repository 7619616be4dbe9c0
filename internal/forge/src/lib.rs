//! Galley's pull requests on GitHub and Azure DevOps.
