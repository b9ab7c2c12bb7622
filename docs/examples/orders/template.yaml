Transform: AWS::Serverless-2016-10-31
Description: Tenants place orders, and a stream trigger keeps each tenant's total.

Globals:
  Function:
    Runtime: python3.13
    Handler: app.handler
    Environment:
      Variables:
        ORDERS: !Ref Orders

Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: tenant, AttributeType: S}
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: customer, AttributeType: S}
      KeySchema:
        - {AttributeName: tenant, KeyType: HASH}
        - {AttributeName: id, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: by-customer
          KeySchema:
            - {AttributeName: tenant, KeyType: HASH}
            - {AttributeName: customer, KeyType: RANGE}
          Projection: {ProjectionType: ALL}
      StreamSpecification: {StreamViewType: NEW_IMAGE}

  Idempotency:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      TimeToLiveSpecification: {AttributeName: expiration, Enabled: true}

  Api:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: api
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:Query]
              Resource:
                - !GetAtt Orders.Arn
                - !Sub ${Orders.Arn}/index/by-customer

  Totals:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: totals
      Environment:
        Variables:
          IDEMPOTENCY: !Ref Idempotency
      Policies:
        - DynamoDBWritePolicy: {TableName: !Ref Orders}
        - DynamoDBCrudPolicy: {TableName: !Ref Idempotency}
      Events:
        NewOrders:
          Type: DynamoDB
          Properties:
            Stream: !GetAtt Orders.StreamArn
            StartingPosition: TRIM_HORIZON
            MaximumRetryAttempts: 2
            FunctionResponseTypes: [ReportBatchItemFailures]
            FilterCriteria:
              Filters:
                # The totals are in the same table, and must not trigger the function again.
                - Pattern: '{"eventName": ["INSERT"], "dynamodb": {"Keys": {"id": {"S": [{"prefix": "ORDER#"}]}}}}'

  # Tenants' own reporting tools assume this role, with a session tag that names the tenant.
  Reporting:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Ref AWS::AccountId}
            Action: [sts:AssumeRole, sts:TagSession]
      Policies:
        - PolicyName: own-rows
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt Orders.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: ["${aws:PrincipalTag/tenant}"]
