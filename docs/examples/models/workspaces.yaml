table: workspaces
entities:
  Workspace:
    id: [workspaceId]
    attributes: {workspaceId: string, name: string}
  Project:
    id: [workspaceId, projectId]
    attributes: {workspaceId: string, projectId: string, title: string, status: string}
patterns:
  workspace: {entity: Workspace, given: [workspaceId]}
  workspace_with_projects: {entity: [Workspace, Project], given: [workspaceId]}
  project: {entity: Project, given: [workspaceId, projectId]}
  active_projects: {entity: Project, where: {status: ACTIVE}}
