import { InvalidArgumentError, Option } from 'commander';
import { tagListSchema, type Tags } from '../core/tags.ts';

export interface TagOption {
  tag?: Tags;
}

function addTags(text: string, earlier: Tags | undefined): Tags {
  const { data, error } = tagListSchema.safeParse(text);
  if (error) throw new InvalidArgumentError('Write NAME:VALUE, such as team:research.');
  return { ...earlier, ...data };
}

export const tagOption = (description: string): Option =>
  new Option('--tag <name:value>', `${description}; may be repeated`).argParser(addTags);

export const tagsText = (tags: Tags = {}): string | undefined =>
  Object.entries(tags)
    .map((tag) => tag.join(':'))
    .join(',') || undefined;
