table: documents
entities:
  Workspace:
    id: [workspaceId]
    attributes: {workspaceId: string, name: string}
  Document:
    id: [workspaceId, documentId]
    attributes: {workspaceId: string, documentId: string, title: string, updatedAt: datetime}
  Comment:
    id: [workspaceId, documentId, commentId]
    attributes: {workspaceId: string, documentId: string, commentId: string, text: string}
patterns:
  whole_workspace: {entity: [Workspace, Document, Comment], given: [workspaceId]}
  document: {entity: Document, given: [workspaceId, documentId]}
  document_with_comments: {entity: [Document, Comment], given: [workspaceId, documentId]}
  comments: {entity: Comment, given: [workspaceId, documentId]}
  recently_changed: {entity: Document, given: [workspaceId], order_by: updatedAt, descending: true}
