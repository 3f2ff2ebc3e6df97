/** Reads a synthesised template in Purser's own words, knowing nothing of the constructs that made it. */

export const list = (value) => [value ?? []].flat();

export const resourcesOf = (template, type) =>
  Object.entries(template.Resources)
    .filter(([, resource]) => resource.Type === type)
    .map(([id, resource]) => ({ id, ...resource, ...resource.Properties }));

/** The logical id that a `Ref` or `Fn::GetAtt` points at. */
export const idOf = (value) => value?.Ref ?? value?.['Fn::GetAtt']?.[0];

/** `PursersignqueueQueue8073C5A0` is `sign`, and `PurserapiRoleF9076669` is `api`. */
export const shortName = (id) =>
  id.replace(/^Purser|[0-9A-F]{8}$/g, '').replace(/(queueQueue|Function|(Service)?Role|Logs)$/, '');

/** An ARN as a short name if it is one of the template's resources, else as text. */
export function labelOf(value) {
  if (typeof value === 'string') return value;
  if (value['Fn::Join']) return value['Fn::Join'][1].map(labelOf).join(value['Fn::Join'][0]);
  return idOf(value).startsWith('AWS::') ? '' : shortName(idOf(value));
}

export const functionsOf = (template) =>
  Object.fromEntries(resourcesOf(template, 'AWS::Lambda::Function').map((fn) => [shortName(fn.id), fn]));

/** Every `{ action, resource, condition }` that a role is allowed, however the policy is attached. */
export function grantsOf(template, roleId) {
  const role = template.Resources[roleId].Properties;
  const attached = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy', 'AWS::IAM::RolePolicy']
    .flatMap((type) => resourcesOf(template, type))
    .filter((policy) => list(policy.Roles ?? policy.RoleName).some((holder) => idOf(holder) === roleId));
  const statements = [...attached, ...list(role.Policies)].flatMap(
    (policy) => policy.PolicyDocument.Statement,
  );
  return [
    ...list(role.ManagedPolicyArns).map((arn) => ({ action: 'managed policy', resource: arn })),
    ...statements
      .filter((statement) => statement.Effect === 'Allow')
      .flatMap(({ Action = '*', Resource = '*', Condition }) =>
        list(Action).flatMap((action) =>
          list(Resource).map((resource) => ({ action, resource, condition: Condition })),
        ),
      ),
  ];
}

/** All that the template lets invoke a function. */
export function triggersOf(template, functionId) {
  return Object.entries(template.Resources)
    .filter(([, { Properties }]) => JSON.stringify(Properties ?? {}).includes(`"${functionId}"`))
    .flatMap(([, { Type, Properties }]) => {
      if (Type === 'AWS::Lambda::EventSourceMapping') return `${labelOf(Properties.EventSourceArn)} queue`;
      if (Type === 'AWS::Lambda::Permission') return Properties.Principal;
      if (
        Type === 'AWS::IAM::Policy' &&
        Properties.PolicyDocument.Statement.some(({ Effect }) => Effect === 'Allow')
      )
        return `role ${Properties.Roles.map(labelOf).join()}`;
      return Type === 'AWS::Lambda::Url' ? 'function URL' : [];
    })
    .toSorted();
}
