//! Counting tokens and cost, as far as an agent reports them.

use agent_client_protocol_schema::v1::{PromptResponse, SessionUpdate};
use galley_contract::{SessionTotals, Usage};

use crate::cli::tokens::Tokens;

/// What one run has reported.
#[derive(Default)]
pub(super) struct Meter {
    /// The sum over the responses to its prompts.
    by_turn: Option<Tokens>,
    /// The sum over its model's replies. Qwen Code reports only these.
    by_reply: Tokens,
    /// The cost of the whole conversation.
    total_usd: Option<f64>,
}

impl Meter {
    pub fn count_turn(&mut self, response: &PromptResponse) {
        let Some(usage) = &response.usage else {
            return;
        };
        let thoughts = usage.thought_tokens.unwrap_or(0);
        let output = usage.output_tokens.saturating_add(thoughts);
        // Some agents count cached tokens as input, and others only in the total.
        let input = usage
            .total_tokens
            .saturating_sub(output)
            .max(usage.input_tokens);
        self.by_turn = Some(
            self.by_turn
                .unwrap_or_default()
                .plus(Tokens { input, output }),
        );
    }

    pub fn count_update(&mut self, update: &SessionUpdate) {
        match update {
            SessionUpdate::UsageUpdate(update) => {
                // An agent that does not know its model's price says that it is zero.
                if let Some(cost) = &update.cost
                    && cost.currency == "USD"
                    && cost.amount > 0.0
                {
                    self.total_usd = Some(cost.amount);
                }
            }
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let Some(usage) = chunk.meta.as_ref().and_then(|meta| meta.get("usage")) {
                    self.by_reply = self.by_reply.plus(Tokens {
                        input: usage["inputTokens"].as_u64().unwrap_or(0),
                        output: usage["outputTokens"].as_u64().unwrap_or(0),
                    });
                }
            }
            _ => {}
        }
    }

    /// What the run used, and the conversation's totals, of which `counted` came before it.
    pub fn since(&self, counted: SessionTotals) -> (Usage, SessionTotals) {
        let tokens = self.by_turn.unwrap_or(self.by_reply);
        // A total that fell has started again from nothing.
        let cost_usd = self.total_usd.map(|total| {
            if total < counted.cost_usd {
                total
            } else {
                total - counted.cost_usd
            }
        });
        let usage = Usage {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cost_usd,
            ..Usage::default()
        };
        let totals = SessionTotals {
            cost_usd: self.total_usd.unwrap_or(counted.cost_usd),
            ..counted
        };
        (usage, totals)
    }
}
