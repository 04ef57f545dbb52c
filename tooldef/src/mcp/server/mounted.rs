//! An rmcp handler that serves a dispatcher's tools, and passes all else to the host's handler.

use std::borrow::Cow;
use std::fmt;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use rmcp::model::{self, ErrorCode, ErrorData, ServerCapabilities, SubscriptionFilter};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};

use super::revision::Revision;
use super::tools::ServedTools;
use super::{Listing, call, listing};
use crate::{CancellationToken, Session};

type Context = RequestContext<RoleServer>;
type Identify<S> = Box<dyn Fn(&Context) -> Result<Session<S>, ErrorData> + Send + Sync>;

/// An rmcp server with a dispatcher's tools added. Serve it as you would the server itself.
///
/// A name that both have is the dispatcher's, even for a caller from whom that tool is hidden.
#[must_use = "a server does nothing until it serves"]
pub struct Mounted<H, S = ()> {
    host: H,
    tools: ServedTools<S>,
    identify: Identify<S>,
    /// Whether rmcp is shown the schemas whose arguments it must compare with HTTP headers.
    pub(super) checks_headers: bool,
    /// Ends the tasks that send `listChanged`. rmcp drops a handler with its connection.
    dropped: CancellationToken,
}

impl<H: ServerHandler, S> Mounted<H, S> {
    pub(super) fn new(tools: &ServedTools<S>, host: H, identify: Identify<S>) -> Self {
        // Changes count from now. rmcp acknowledges a subscription before it calls `listen`, so
        // counting from there would miss a change that comes between the two.
        let mut tools = tools.clone();
        tools.catalogue.mark_unchanged();
        Self {
            host,
            tools,
            identify,
            checks_headers: true,
            dropped: CancellationToken::new(),
        }
    }

    fn declare_tools(&self, capabilities: &mut ServerCapabilities) {
        let tools = capabilities.tools.get_or_insert_default();
        if self.tools.may_change {
            tools.list_changed = Some(true);
        }
    }

    /// The host's pages stay as they are, and our tools join the first of them.
    async fn list(
        &self,
        page: Option<model::PaginatedRequestParams>,
        context: Context,
    ) -> Result<model::ListToolsResult, ErrorData> {
        let session = (self.identify)(&context)?;
        let revision = Revision::of(&context);
        let cursor = page.as_ref().and_then(|page| page.cursor.as_deref());
        let is_first = cursor.is_none_or(str::is_empty);
        let mut list = match self.host.list_tools(page, context).await {
            Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                if !is_first {
                    let reason = "The cursor is not one of this server's: its list has one page.";
                    return Err(ErrorData::invalid_params(reason, None));
                }
                model::ListToolsResult::default()
            }
            list => list?,
        };
        list.tools
            .retain(|tool| self.tools.any_definition(&tool.name).is_none());
        if is_first {
            list.tools.extend(self.tools.list(&session, &revision));
        }
        // `#[tool_handler]` lets shared caches keep its list, but ours is each caller's own.
        // Without these hints rmcp writes `private` and no time to live.
        list.cache_scope = None;
        list.ttl_ms = None;
        Ok(list)
    }

    /// A host that forgets to declare the capability may still have the tool.
    fn host_may_have(&self, name: &str) -> bool {
        self.host.get_info().capabilities.tools.is_some() || self.host.get_tool(name).is_some()
    }

    async fn call(&self, request: model::CallToolRequestParams, context: Context) -> call::Answer {
        let name = &request.name;
        if self.tools.any_definition(name).is_none() && self.host_may_have(name) {
            return self.host.call_tool(request, context).await;
        }
        let session = (self.identify)(&context)?;
        let is_visible = self.tools.current().definition(&session, name).is_some();
        if !is_visible && self.host_may_have(name) {
            // A hidden tool must look like any unknown name, and this is how rmcp answers those.
            return Err(ErrorData::invalid_params("tool not found", None));
        }
        call::serve(&self.tools, &session, request, &context).await
    }
}

/// rmcp would leave a request unanswered if one of the application's hooks panicked.
async fn catching<T>(answer: impl Future<Output = Result<T, ErrorData>>) -> Result<T, ErrorData> {
    let answer = AssertUnwindSafe(answer).catch_unwind().await;
    answer.unwrap_or_else(|_| Err(ErrorData::internal_error("The server failed.", None)))
}

/// Passes requests and notifications on to the host.
macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $type),*) -> impl Future<Output = $output> + Send + '_ {
            self.host.$method($($argument),*)
        }
    )*};
}

type Reply<T> = Result<T, ErrorData>;
type Page = Option<model::PaginatedRequestParams>;
type Notice = NotificationContext<RoleServer>;

#[allow(
    deprecated,
    reason = "a host may still serve what newer revisions have dropped"
)]
impl<H: ServerHandler, S: Send + Sync + 'static> ServerHandler for Mounted<H, S> {
    fn get_info(&self) -> model::ServerConfig {
        let mut info = self.host.get_info();
        self.declare_tools(&mut info.capabilities);
        info
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [model::ProtocolVersion]> {
        self.host.supported_protocol_versions()
    }

    async fn initialize(
        &self,
        request: model::InitializeRequestParams,
        context: Context,
    ) -> Reply<model::InitializeResult> {
        let peer = context.peer.clone();
        let mut result = self.host.initialize(request, context).await?;
        self.declare_tools(&mut result.capabilities);
        if self.tools.may_change {
            let tools = self.tools.clone();
            let announce = async move {
                tools
                    .announce_changes(|| peer.notify_tool_list_changed())
                    .await;
            };
            tokio::spawn(self.dropped.clone().run_until_cancelled_owned(announce));
        }
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Reply<model::DiscoverResult> {
        let mut result = self.host.discover(context).await?;
        self.declare_tools(&mut result.capabilities);
        Ok(result)
    }

    async fn list_tools(&self, page: Page, context: Context) -> Reply<model::ListToolsResult> {
        catching(self.list(page, context)).await
    }

    async fn call_tool(
        &self,
        request: model::CallToolRequestParams,
        context: Context,
    ) -> Reply<model::CallToolResponse> {
        catching(self.call(request, context)).await
    }

    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        let Some(tool) = self.tools.any_definition(name) else {
            return self.host.get_tool(name);
        };
        // rmcp asks only so as to compare headers with arguments.
        if !self.checks_headers || !listing::mirrors_arguments(tool.input_schema()) {
            return None;
        }
        Some(listing::tool(&tool, Listing::new(), &Revision::LATEST))
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = self.host.accepted_subscription_filter(asked);
        if self.tools.may_change {
            accepted.get_or_insert_default().tools_list_changed = Some(true);
        }
        accepted
    }

    async fn listen(&self, context: SubscriptionContext) -> Reply<()> {
        if !self.tools.may_change {
            return self.host.listen(context).await;
        }
        let sink = context.sink().clone();
        let announce = self.tools.clone().announce_changes(|| async {
            if sink.accepted().tools_list_changed != Some(true) {
                return Ok(());
            }
            sink.notify_tool_list_changed().await
        });
        // A host that has nothing to tell this client must not end the subscription.
        let hosts_part = self
            .host
            .accepted_subscription_filter(context.requested())
            .unwrap_or_default()
            .intersection(context.accepted());
        let host = async {
            if hosts_part == SubscriptionFilter::new() {
                context.cancelled().await;
                return Ok(());
            }
            self.host.listen(context).await
        };
        tokio::select! {
            ended = host => ended,
            () = announce => Ok(()),
        }
    }

    forward! {
        ping(context: Context) -> Reply<()>;
        complete(request: model::CompleteRequestParams, context: Context) -> Reply<model::CompleteResult>;
        set_level(request: model::SetLevelRequestParams, context: Context) -> Reply<()>;
        get_prompt(request: model::GetPromptRequestParams, context: Context) -> Reply<model::GetPromptResponse>;
        list_prompts(page: Page, context: Context) -> Reply<model::ListPromptsResult>;
        list_resources(page: Page, context: Context) -> Reply<model::ListResourcesResult>;
        list_resource_templates(page: Page, context: Context) -> Reply<model::ListResourceTemplatesResult>;
        read_resource(request: model::ReadResourceRequestParams, context: Context)
            -> Reply<model::ReadResourceResponse>;
        read_resource_directory(request: model::ReadResourceDirectoryRequestParams, context: Context)
            -> Reply<model::ReadResourceDirectoryResult>;
        subscribe(request: model::SubscribeRequestParams, context: Context) -> Reply<()>;
        unsubscribe(request: model::UnsubscribeRequestParams, context: Context) -> Reply<()>;
        get_task(request: model::GetTaskParams, context: Context) -> Reply<model::GetTaskResult>;
        update_task(request: model::UpdateTaskParams, context: Context) -> Reply<()>;
        cancel_task(request: model::CancelTaskParams, context: Context) -> Reply<()>;
        list_skills(page: Page, context: Context) -> Reply<model::ListSkillsResult>;
        get_skill(request: model::GetSkillRequestParams, context: Context) -> Reply<model::GetSkillResult>;
        on_custom_request(request: model::CustomRequest, context: Context) -> Reply<model::CustomResult>;
        on_cancelled(notice: model::CancelledNotificationParam, context: Notice) -> ();
        on_progress(notice: model::ProgressNotificationParam, context: Notice) -> ();
        on_initialized(context: Notice) -> ();
        on_roots_list_changed(context: Notice) -> ();
        on_custom_notification(notice: model::CustomNotification, context: Notice) -> ();
    }
}

impl<H, S> Drop for Mounted<H, S> {
    fn drop(&mut self) {
        self.dropped.cancel();
    }
}

impl<H, S> fmt::Debug for Mounted<H, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mounted")
            .field("dispatcher", &self.tools)
            .finish_non_exhaustive()
    }
}
