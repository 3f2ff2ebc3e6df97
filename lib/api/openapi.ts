import { STATUS_CODES } from 'node:http';
import * as z from 'zod';
import { authorisedCallSchema } from '../kinds/calls.ts';
import { contractValueSchema } from '../kinds/contract-value.ts';
import { ID_PATTERN } from '../core/patterns.ts';
import { rolesAt } from '../http/context.ts';
import { problemSchema } from '../wire/problem.ts';
import { DETAILS, OVERVIEW } from './reference/index.ts';
import type { Route } from './route.ts';

/** The recursive schemas, which must have a name in the document. */
const NAMED = { ContractValue: contractValueSchema, AuthorisedCall: authorisedCallSchema };

/** zod keeps a named schema beside each use of it, and OpenAPI keeps it once, among the components. */
function convert(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.JSONSchema {
  const text = JSON.stringify(z.toJSONSchema(schema, { io, unrepresentable: 'any' }));
  return JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/')) as z.core.JSONSchema.JSONSchema;
}

const jsonSchema = (schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.JSONSchema => ({
  ...convert(schema, io),
  $schema: undefined,
  $defs: undefined,
});

const json = (schema: z.ZodType, io: 'input' | 'output'): object => ({
  'application/json': { schema: jsonSchema(schema, io) },
});

const PROBLEM_CONTENT = { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } };
const PROBLEM = { $ref: '#/components/responses/Problem' };

/** Not `default`, which would also cover a success that the document forgot. */
const ERRORS = { '4XX': PROBLEM, '5XX': PROBLEM };

function parametersOf({ path, query, headers = {} }: Route): object[] {
  const { properties = {}, required = [] } = query ? jsonSchema(query, 'input') : {};
  return [
    ...(path.includes(':id')
      ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string', pattern: ID_PATTERN.source } }]
      : []),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...Object.entries(headers).map(([name, description]) => ({
      name,
      in: 'header',
      description,
      schema: { type: 'string' },
    })),
  ];
}

function operationOf(route: Route): object {
  const body = route.body ?? route.rawBody;
  const replies = Object.entries(route.replies).map(([status, schema]) => {
    const other = route.otherReplies?.[Number(status)];
    const media = schema && {
      ...json(schema, 'output'),
      ...(other && { [other]: {} }),
    };
    const problem = Number(status) >= 400 && PROBLEM_CONTENT;
    return [
      status,
      { description: STATUS_CODES[status], ...(media && { content: { ...media, ...problem } }) },
    ];
  });
  const details = DETAILS[`${route.method} ${route.path}`];
  return {
    summary: route.summary,
    description: `Roles: ${rolesAt(route).join(', ')}.${details ? `\n${details}` : ''}`,
    parameters: parametersOf(route),
    requestBody: body && {
      required: !body.schema.safeParse({}).success,
      content: json(body.schema, 'input'),
    },
    responses: { ...Object.fromEntries(replies), ...ERRORS },
  };
}

const open = (summary: string, schema: z.ZodType): object => ({
  get: {
    summary,
    security: [],
    responses: { 200: { description: 'OK', content: json(schema, 'output') }, ...ERRORS },
  },
});

/** Generated from the schemas that check the requests. */
export function openApiDocument(routes: readonly Route[]): object {
  const paths: Record<string, object> = {
    '/health': open(
      'Whether it can serve',
      z.object({ status: z.enum(['ok', 'held']), reason: z.string().optional() }),
    ),
    '/openapi.json': open('This document', z.looseObject({ openapi: z.string() })),
  };
  for (const route of routes) {
    const path = route.path.replace(':id', '{id}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Purser', version: '1', description: OVERVIEW },
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: 'http', scheme: 'bearer' } },
      responses: { Problem: { description: 'An error', content: PROBLEM_CONTENT } },
      schemas: { ...convert(z.object(NAMED), 'input').$defs, Problem: jsonSchema(problemSchema, 'output') },
    },
  };
}
