import { AccessLogFormat } from 'aws-cdk-lib/aws-apigateway';
import * as gateway from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import { Certificate } from 'aws-cdk-lib/aws-certificatemanager';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import type { PurserFunction } from './function.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import type { Size } from '../lib/hosts/stack/sizes.ts';

/** No path, query or header: those are a caller's own text, and may hold a key sent by mistake. */
const ACCESS_LOG = {
  time: '$context.requestTime',
  requestId: '$context.requestId',
  ip: '$context.identity.sourceIp',
  method: '$context.httpMethod',
  status: '$context.status',
  latencyMs: '$context.responseLatency',
  error: '$context.error.responseType',
};

const KILL_SWITCH = '/v1/kill-switch';

export class HttpFront extends Construct {
  readonly api: gateway.HttpApi;
  readonly url: string;
  /** Where a custom domain's DNS record must point. */
  readonly domainTarget: string | undefined;

  constructor(scope: Construct, id: string, handler: PurserFunction, deployment: Deployment, size: Size) {
    super(scope, id);
    const { domainName, certificateArn } = deployment;
    const domain =
      domainName && certificateArn
        ? new gateway.DomainName(this, 'Domain', {
            domainName,
            certificate: Certificate.fromCertificateArn(this, 'Certificate', certificateArn),
            securityPolicy: gateway.SecurityPolicy.TLS_1_2,
          })
        : undefined;
    const integration = new HttpLambdaIntegration('Handler', handler.lambda);
    this.api = new gateway.HttpApi(this, 'Api', {
      apiName: `purser-${deployment.name}`,
      createDefaultStage: false,
      disableExecuteApiEndpoint: domain !== undefined,
      defaultIntegration: integration,
    });
    const stage = new gateway.HttpStage(this, 'Stage', {
      httpApi: this.api,
      autoDeploy: true,
      throttle: { rateLimit: size.requestsPerSecond, burstLimit: size.requestsPerSecond },
      domainMapping: domain && { domainName: domain },
      accessLogSettings: {
        destination: new gateway.LogGroupLogDestination(
          new LogGroup(this, 'AccessLogs', { retention: size.logRetention }),
        ),
        format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
      },
    });
    // Each route is throttled by itself, so load on the rest leaves this one open.
    const method = gateway.HttpMethod.PUT;
    stage.node.addDependency(...this.api.addRoutes({ path: KILL_SWITCH, methods: [method], integration }));
    (stage.node.defaultChild as gateway.CfnStage).routeSettings = {
      [`${method} ${KILL_SWITCH}`]: {
        ThrottlingRateLimit: size.requestsPerSecond,
        ThrottlingBurstLimit: size.requestsPerSecond,
      },
    };
    this.url = domain ? `https://${domainName}` : this.api.apiEndpoint;
    this.domainTarget = domain?.regionalDomainName;
    acknowledge(this.api, 'APIG4', "The api function checks each credential against Purser's own roles.");
  }
}
