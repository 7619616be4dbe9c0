//! The kinds of question that an agent can be asked.

use std::marker::PhantomData;
use std::path::PathBuf;

use galley_contract::{
    ExecutorAnswer, ExecutorRequest, PlanAnswer, PlanRequest, ReviewRequest, Role, Selection,
    SetupPlan, SkeletonAnswer, Verdict, VerifierAnswer, VerifierRequest,
};
use galley_review::redact;
use serde::Serialize;
use serde_json::Value;

use crate::answer::{Answer, schema_of};
use crate::cli::Purpose;
use crate::{Invocation, SelectionRequest, SetupRequest, SkeletonRequest, prompt};

/// A prompt whose answer is an `A`, and the names of the files in which both are kept.
pub(crate) struct Question<A> {
    pub purpose: Purpose,
    pub prompt: String,
    pub request: serde_json::Result<Value>,
    /// The schema that a model's answer has to meet.
    pub schema: fn() -> Value,
    pub prompt_file: &'static str,
    pub answer_file: &'static str,
    /// A file outside the worktree that the agent has to be able to read.
    pub reads: Option<PathBuf>,
    answer: PhantomData<A>,
}

impl Question<ExecutorAnswer> {
    pub fn execute(request: &ExecutorRequest) -> Self {
        let request = prompt::without_secrets(request);
        let question = Self::new(
            Purpose::Work,
            prompt::work_order(&request),
            &request,
            "executor_result.json",
        );
        Self {
            prompt_file: "work_order.md",
            ..question
        }
    }
}

impl Question<Verdict> {
    pub fn review(invocation: &Invocation, request: &ReviewRequest) -> Self {
        let request = prompt::review_without_secrets(request);
        let root = Some(invocation.worktree).filter(|worktree| *worktree != invocation.cwd);
        let prompt = prompt::review(&request, invocation.role == Role::Supervisor, root);
        let question = Self::new(Purpose::Review, prompt, &request, "verdict.json");
        let rules_on_criteria =
            invocation.role == Role::Supervisor && !request.acceptance_criteria.is_empty();
        Self {
            schema: if rules_on_criteria {
                supervisors_schema
            } else {
                question.schema
            },
            reads: Some(request.diff.full_patch),
            ..question
        }
    }
}

/// A verdict's schema with `acceptance` required, since a model leaves out what is optional.
fn supervisors_schema() -> Value {
    let mut schema = schema_of::<Verdict>();
    if let Some(required) = schema["required"].as_array_mut() {
        required.push("acceptance".into());
    }
    schema
}

impl Question<VerifierAnswer> {
    pub fn verify(invocation: &Invocation, request: &VerifierRequest) -> Self {
        let prompt = prompt::verifier(request, invocation.worktree);
        Self {
            reads: Some(request.full_patch.clone()),
            ..Self::new(Purpose::Review, prompt, request, "rulings.json")
        }
    }
}

impl Question<Selection> {
    pub fn select(request: &SelectionRequest) -> Self {
        Self::new(
            Purpose::Pick,
            prompt::selection(request),
            request,
            "selection.json",
        )
    }
}

impl Question<SetupPlan> {
    pub fn discover_setup(request: &SetupRequest) -> Self {
        let failed = request
            .failed
            .as_deref()
            .map(|text| redact(text).into_owned());
        let request = SetupRequest {
            failed,
            ..request.clone()
        };
        Self::new(
            Purpose::Work,
            prompt::setup(&request),
            &request,
            "setup_plan.json",
        )
    }
}

impl Question<SkeletonAnswer> {
    pub fn write_skeletons(request: &SkeletonRequest) -> Self {
        Self::new(
            Purpose::Work,
            prompt::skeleton(request),
            request,
            "skeletons.json",
        )
    }
}

impl Question<PlanAnswer> {
    pub fn plan(request: &PlanRequest) -> Self {
        Self::new(Purpose::Review, prompt::plan(request), request, "plan.json")
    }
}

impl<A: Answer> Question<A> {
    fn new(
        purpose: Purpose,
        prompt: String,
        request: &impl Serialize,
        answer_file: &'static str,
    ) -> Self {
        let request = serde_json::to_value(request);
        Self {
            purpose,
            prompt,
            request,
            schema: schema_of::<A>,
            prompt_file: "prompt.md",
            answer_file,
            reads: None,
            answer: PhantomData,
        }
    }
}
